// CBF's byte-offset coding: each pixel is its difference from the one before, in 1, 3, 7 or 15 bytes.
#pragma once

#include <cstring>
#include <limits>

#include "scatterd/errors.hpp"
#include "scatterd/frame.hpp"

namespace scatterd {

/// Calls `take(index, value)` for each of `pixels` pixels, with the running sum modulo 2^64. Throws
/// InputError unless the stream holds exactly that many.
template <class Take>
void walk_byte_offset(Bytes stream, std::size_t pixels, Take take) {
  std::size_t at = 0;
  std::size_t index = 0;
  std::int64_t delta = 0;
  // Reads a field of the type of its argument; true if that is the escape to the next width.
  const auto escapes = [&](auto field) {
    if (stream.size() - at < sizeof field) {
      throw InputError("the byte_offset stream is truncated after {} of {} pixels", index, pixels);
    }
    std::memcpy(&field, stream.data() + at, sizeof field);
    at += sizeof field;
    delta = +field;
    return field == std::numeric_limits<decltype(field)>::min();
  };
  for (std::uint64_t value = 0; index < pixels; ++index) {
    if (escapes(std::int8_t{}) && escapes(std::int16_t{}) && escapes(std::int32_t{})) escapes(std::int64_t{});
    value += static_cast<std::uint64_t>(delta);
    take(index, value);
  }
  if (at != stream.size()) {
    throw InputError("the byte_offset stream is overlong by {} bytes", stream.size() - at);
  }
}

}  // namespace scatterd
