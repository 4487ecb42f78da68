#include "proto/codecs/byte_offset.hpp"

#include <type_traits>

#include "proto/codecs/codecs.hpp"

namespace scatterd {
namespace {

constexpr std::size_t longest_token = 15;

/// Calls `function` with a zero of the frame's integer type.
template <class Function>
auto with_integer_type(Dtype dtype, Function function) {
  return with_type(dtype, [&](auto zero) -> decltype(function(0)) {
    if constexpr (std::is_integral_v<decltype(zero)>) {
      return function(zero);
    } else {
      throw InputError("byte_offset holds integers only, not {}", name_of(dtype));
    }
  });
}

/// Writes `delta` as a Field if it fits, else the escape to the next width, and says whether it fitted.
template <class Field>
bool put(std::int64_t delta, std::uint8_t*& out) {
  using Limits = std::numeric_limits<Field>;
  const bool fits = delta > Limits::min() && delta <= Limits::max();
  const Field field = fits ? static_cast<Field>(delta) : Limits::min();
  std::memcpy(out, &field, sizeof field);
  out += sizeof field;
  return fits;
}

template <class T>
std::vector<std::uint8_t> encode_pixels(Bytes pixels) {
  const std::size_t count = pixels.size() / sizeof(T);
  std::vector<std::uint8_t> stream(count + count / 64 + longest_token);
  std::size_t used = 0;
  T previous = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (stream.size() - used < longest_token) stream.resize(2 * stream.size());
    T value;
    std::memcpy(&value, pixels.data() + i * sizeof value, sizeof value);
    const std::int64_t delta = static_cast<std::int32_t>(std::int64_t{value} - std::int64_t{previous});
    std::uint8_t* out = stream.data() + used;
    if (!put<std::int8_t>(delta, out) && !put<std::int16_t>(delta, out) && !put<std::int32_t>(delta, out)) {
      put<std::int64_t>(delta, out);
    }
    used = out - stream.data();
    previous = value;
  }
  stream.resize(used);
  return stream;
}

SizeBounds bounds(const FrameFormat& format) {
  if (format.dtype == Dtype::float32) throw InputError("byte_offset cannot hold float32 pixels");
  return {format.shape.pixels(), longest_token * format.shape.pixels()};
}

void decode(const FrameFormat& format, Bytes stream, std::span<std::uint8_t> pixels) {
  with_integer_type(format.dtype, [&](auto zero) {
    walk_byte_offset(stream, format.shape.pixels(),
                     [out = pixels.data()](std::size_t index, std::uint64_t value) {
                       const auto pixel = static_cast<decltype(zero)>(value);
                       std::memcpy(out + index * sizeof pixel, &pixel, sizeof pixel);
                     });
  });
}

/// Gives what fabio writes, where the differences of 32-bit pixels wrap around. The one exception is a
/// difference of exactly 2^31, which fabio loses and which takes the 15-byte form here.
std::vector<std::uint8_t> encode(const FrameFormat& format, Bytes pixels, std::size_t /*block_bytes*/) {
  return with_integer_type(format.dtype, [&](auto zero) { return encode_pixels<decltype(zero)>(pixels); });
}

}  // namespace

Codec byte_offset_codec() {
  return {.name = "byte_offset",
          .bounds = bounds,
          .decode = decode,
          .encode = encode,
          .device_decoder = DeviceDecoder::byte_offset};
}

}  // namespace scatterd
