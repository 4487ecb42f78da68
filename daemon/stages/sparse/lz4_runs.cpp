// A sparse frame has about one LZ4 sequence for each lit pixel, and no processor can predict their lengths.
// So the usual sequence takes no branch: its literals are one line, and its match is two lines that are
// masked to its length.
#include "daemon/stages/sparse/lz4_runs.hpp"

#include <algorithm>
#include <array>

#include "daemon/base/bytes.hpp"
#include "daemon/base/numbers.hpp"

namespace scatterd {
namespace {

constexpr std::size_t line = 16, short_match = 2 * line;
using Line = std::uint64_t __attribute__((vector_size(line)));

/// From `short_match - n` on, this masks the first n bytes.
constexpr auto ones_then_zeros = [] {
  std::array<std::uint8_t, 2 * short_match> bytes{};
  std::fill_n(bytes.begin(), short_match, 0xFF);
  return bytes;
}();

void store(std::uint8_t* to, Line bytes) {
  std::memcpy(to, &bytes, line);
}

/// Adds the extension bytes of a length, and gives false if they run past `end`.
bool extend(std::size_t& length, const std::uint8_t*& in, const std::uint8_t* end) {
  for (std::uint8_t more = 255; more == 255; length += more) {
    if (in >= end) return false;
    more = *in++;
  }
  return true;
}

/// Repeats the `distance` bytes before `to`, in pieces that double.
void repeat(std::uint8_t* to, std::size_t distance, std::size_t length) {
  for (std::size_t done = 0; done < length;) {
    const std::size_t piece = std::min(distance + done, length - done);
    std::memcpy(to + done, to - distance, piece);
    done += piece;
  }
}

/// Says whether `rest` is a last sequence of just so many `literals`, which go on with a `period` that a
/// match has repeated for `length` bytes.
bool ends_in_step(Bytes rest, std::size_t literals, Bytes period, std::size_t length) {
  if (literals >= 15 || rest.size() != 1 + literals || rest[0] >> 4 != literals) return false;
  for (std::size_t i = 0; i < literals; ++i) {
    if (rest[1 + i] != period[(length + i) % period.size()]) return false;
  }
  return true;
}

}  // namespace

std::optional<FilledPlanes> decode_lz4_runs(Bytes block, std::uint8_t* out, std::size_t size,
                                            std::size_t plane_bytes) {
  const std::uint8_t *in = block.data(), *const end = in + block.size();
  for (std::size_t done = 0, filled = 0;;) {
    const std::size_t token = *in++;
    std::size_t literals = token >> 4;
    store(out + done, load<Line>(in));
    if (literals == 15) [[unlikely]] {
      if (!extend(literals, in, end) || literals > static_cast<std::size_t>(end - in) ||
          literals > size - done)
        return std::nullopt;
      std::memcpy(out + done, in, literals);
    }
    in += literals;
    done += literals;
    if (end - in < 3) [[unlikely]] {  // The last sequence has no match.
      if (in != end || done != size) return std::nullopt;
      store(out + size, Line{});
      return FilledPlanes{is_zero({in - literals, literals}) ? filled : size};
    }

    const std::size_t distance = in[0] | in[1] << 8, is_extended = ((token & 15) + 1) >> 4;
    std::size_t length = 4 + (token & 15) + (in[2] & -is_extended);
    in += 2 + is_extended;
    if (length == 4 + 15 + 255 && !extend(length, in, end)) [[unlikely]]
      return std::nullopt;
    if (distance - 1 >= done || done + length > size) [[unlikely]]
      return std::nullopt;

    // A match that overlaps itself repeats its period, which as a rule is all zeros. Both ways overwrite what
    // the line of literals has spilled.
    std::uint8_t* to = out + done;
    const std::size_t period = std::min(distance, length);
    bool repeats = false;
    if (period <= short_match) [[likely]] {
      const std::uint8_t* mask = ones_then_zeros.data() + short_match - period;
      const Line low = load<Line>(to - distance) & load<Line>(mask),
                 high = load<Line>(to - distance + line) & load<Line>(mask + line);
      store(to, low);
      store(to + line, high);
      const Line both = low | high;
      repeats = ((both[0] | both[1]) & -static_cast<std::uint64_t>(distance < length)) != 0;
      filled = done + period;
    } else {
      store(to, Line{});
      repeats = !is_zero({to - distance, period});
      filled = done;
    }
    done += length;
    if (repeats) [[unlikely]] {
      if (distance == plane_bytes && distance > short_match &&
          ends_in_step({in, end}, size - done, {to - distance, distance}, length)) {
        filled = round_up(done - length, plane_bytes);
        repeat(to, distance, out + filled - to);
        return FilledPlanes{filled, true};
      }
      repeat(to, distance, length);
      filled = done;
    }
  }
}

}  // namespace scatterd
