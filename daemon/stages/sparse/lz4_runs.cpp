#include "daemon/stages/sparse/lz4_runs.hpp"

#include <array>

namespace scatterd {
namespace {

constexpr std::size_t line = 16;

/// Adds the extension bytes of a length, and gives false if they run past `end`.
bool extend(std::size_t& length, const std::uint8_t*& in, const std::uint8_t* end) {
  for (std::uint8_t more = length == 15 ? 255 : 0; more == 255; length += more) {
    if (in == end) return false;
    more = *in++;
  }
  return true;
}

/// Repeats the `distance` bytes before `to`. It writes whole turns of four lines, so most matches take one
/// turn.
void repeat(std::uint8_t* to, std::size_t distance, std::size_t length) {
  const std::uint8_t *from = to - distance, *end = to + length;
  std::array<std::uint8_t, line> bytes;
  if (distance == 1) {
    bytes.fill(*from);
    for (; to < end; to += lz4_spill) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < lz4_spill; i += line) std::memcpy(to + i, bytes.data(), line);
    }
  } else if (distance >= line) {
    for (; to < end; to += lz4_spill, from += lz4_spill) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < lz4_spill; i += line) std::memcpy(to + i, from + i, line);
    }
  } else {
    for (std::size_t i = 0; i < line; ++i) to[i] = from[i];
    std::memcpy(bytes.data(), to, line);
    for (const std::size_t step = line - line % distance; (to += step) < end;)
      std::memcpy(to, bytes.data(), line);
  }
}

}  // namespace

bool decode_lz4_runs(Bytes block, std::uint8_t* out, std::size_t size) {
  const std::uint8_t *in = block.data(), *const end = in + block.size();
  for (std::size_t done = 0; in < end;) {
    const std::uint8_t token = *in++;
    std::size_t literals = token >> 4, length = token & 15;
    if (!extend(literals, in, end)) return false;
    const auto left = static_cast<std::size_t>(end - in);
    if (literals > left || literals > size - done) return false;
    if (literals <= line && left >= line) {
      std::memcpy(out + done, in, line);
    } else {
      std::memcpy(out + done, in, literals);
    }
    in += literals;
    done += literals;
    if (left - literals < 3) return in == end && done == size;  // The last sequence has no match.
    const std::size_t distance = in[0] | in[1] << 8;
    in += 2;
    if (!extend(length, in, end) || distance - 1 >= done || (length += 4) > size - done) return false;
    repeat(out + done, distance, length);
    done += length;
  }
  return false;
}

}  // namespace scatterd
