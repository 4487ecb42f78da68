#include "daemon/formats/stored.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "daemon/base/log.hpp"
#include "proto/codecs/codecs.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using Kind = Element::Kind;

struct Half {
  std::uint16_t bits;
};

/// The nearest float, but never zero for a value that is not.
template <class T>
float float_of(T value) {
  const auto nearest = static_cast<float>(value);
  if (nearest != 0 || value == 0) return nearest;
  return value > 0 ? std::numeric_limits<float>::min() : -std::numeric_limits<float>::min();
}

float float_of(Half value) {
  const int exponent = value.bits >> 10 & 31;
  const int fraction = value.bits & 1023;
  float size =
      std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1024 : 0)), std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return value.bits >> 15 != 0 ? -size : size;
}

template <class T>
auto pixel_of(T value) {
  if constexpr (!std::is_integral_v<T>) {
    return float_of(value);
  } else if constexpr (sizeof(T) < 8) {
    return value;
  } else {
    using Narrow = std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>;
    const bool no_data = std::is_unsigned_v<T> && value == std::numeric_limits<T>::max();
    if (!std::in_range<Narrow>(value) && !no_data) {
      throw InputError("it holds the value {}, which does not fit in 32 bits", value);
    }
    return static_cast<Narrow>(value);
  }
}

template <class Function>
auto with_element_type(Element element, Function function) {
  if (element.kind == Kind::real && element.bytes == 2) return function(Half{});
  if (element.bytes == 8) {
    if (element.kind == Kind::real) return function(double{});
    return element.kind == Kind::signed_integer ? function(std::int64_t{}) : function(std::uint64_t{});
  }
  return with_type(dtype_of({element.kind, element.bytes}).value_or(Dtype::uint8), function);
}

template <class T>
T value_at(Bytes bytes, std::size_t index, bool big_endian) {
  std::array<std::uint8_t, sizeof(T)> stored;
  std::memcpy(stored.data(), bytes.data() + index * sizeof(T), sizeof(T));
  if (big_endian) std::ranges::reverse(stored);
  return std::bit_cast<T>(stored);
}

template <class T>
Element element_for() {
  if (!std::is_integral_v<T>) return {Kind::real, sizeof(T)};
  return {std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer, sizeof(T)};
}

/// The stored numbers, decoded and in memory.
Extent numbers_of(const StoredImage& stored) {
  const Extent data = stored.data.loaded();
  const std::optional<Dtype> dtype = dtype_of(stored.element);
  if (!dtype) return data.part(0, stored.shape.pixels() * stored.element.bytes);
  return Extent(decode_frame({stored.shape, *dtype, stored.encoding}, data.bytes()));
}

/// Whole numbers stay as they are, since the config decides which of them are markers.
StoredFrame with_dummies_marked(const StoredFrame& frame, Dummy dummy) {
  if (frame.format.dtype != Dtype::float32) {
    const double highest = std::exp2(8 * size_of(frame.format.dtype)) - 1;
    if (dummy.value > 0 && dummy.value < highest)
      log_warning("a file's header has the dummy {}, which is left out only if corrections.dummy has it too",
                  dummy.value);
    return frame;
  }
  std::vector<std::uint8_t> pixels = decode_frame(frame.format, frame.data.loaded().bytes());
  constexpr float no_data = std::numeric_limits<float>::quiet_NaN();
  for (std::size_t i = 0; i < frame.format.shape.pixels(); ++i) {
    if (dummy.covers(value_at<float>(pixels, i, false)))
      std::memcpy(&pixels[i * sizeof no_data], &no_data, sizeof no_data);
  }
  return {{frame.format.shape, frame.format.dtype}, Extent(std::move(pixels))};
}

}  // namespace

Element checked_element(Kind kind, std::size_t bytes, bool big_endian) {
  if (!std::has_single_bit(bytes) || bytes > 8 || (kind == Kind::real && bytes == 1)) {
    throw InputError("{} of {} bytes are not supported", kind == Kind::real ? "floats" : "integers", bytes);
  }
  return {kind, bytes, big_endian && bytes > 1};
}

Element element_of(Dtype dtype) {
  return with_type(dtype, [](auto zero) { return element_for<decltype(zero)>(); });
}

std::optional<Dtype> dtype_of(Element element) {
  for (int number = 0; number <= static_cast<int>(Dtype::float32); ++number) {
    if (element_of(static_cast<Dtype>(number)) == element) return static_cast<Dtype>(number);
  }
  return std::nullopt;
}

StoredImage raw_image_at(const Extent& file, std::uint64_t offset, Shape shape, Element element) {
  return {shape, element, Encoding::raw, file.part(offset, shape.pixels() * element.bytes)};
}

StoredImage unpacked_bits(Bytes packed, Shape shape, std::size_t row_bytes, bool high_bit_first) {
  std::vector<std::uint8_t> pixels(shape.pixels());
  for (std::size_t row = 0; row < shape.rows; ++row) {
    for (std::size_t column = 0; column < shape.columns; ++column) {
      const std::size_t bit = high_bit_first ? 7 - column % 8 : column % 8;
      pixels[row * shape.columns + column] = packed[row * row_bytes + column / 8] >> bit & 1;
    }
  }
  return {.shape = shape, .data = Extent(std::move(pixels))};
}

StoredFrame frame_of(const StoredImage& stored) {
  if (stored.dummy)
    return with_dummies_marked(frame_of({stored.shape, stored.element, stored.encoding, stored.data}),
                               *stored.dummy);
  if (const std::optional<Dtype> dtype = dtype_of(stored.element)) {
    return {{stored.shape, *dtype, stored.encoding}, stored.data};
  }
  const Extent numbers = numbers_of(stored);
  return with_element_type(stored.element, [&]<class T>(T) {
    using Pixel = decltype(pixel_of(T{}));
    const auto convert = [&](std::span<std::uint8_t> out) {
      for (std::size_t i = 0; i < stored.shape.pixels(); ++i) {
        const Pixel pixel = pixel_of(value_at<T>(numbers.bytes(), i, stored.element.big_endian));
        std::memcpy(&out[i * sizeof pixel], &pixel, sizeof pixel);
      }
    };
    const FrameFormat format{stored.shape, dtype_of(element_for<Pixel>()).value_or(Dtype::float32)};
    return StoredFrame{format, Extent::filled(format.decoded_bytes(), convert)};
  });
}

Image image_of(const StoredImage& stored) {
  const Extent numbers = numbers_of(stored);
  return with_element_type(stored.element, [&]<class T>(T) {
    Image image{stored.shape, std::vector<float>(stored.shape.pixels())};
    for (std::size_t i = 0; i < image.values.size(); ++i) {
      image.values[i] = float_of(value_at<T>(numbers.bytes(), i, stored.element.big_endian));
    }
    return image;
  });
}

}  // namespace scatterd
