// What describes a detector frame, whatever carried it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace scatterd {

using Bytes = std::span<const std::uint8_t>;

inline Bytes bytes_of(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

template <class T>
Bytes bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const std::uint8_t*>(values.data()), values.size_bytes()};
}

/// Returns the end of the copy. GCC 12's std::ranges::copy takes constant bytes one at a time.
inline std::uint8_t* copy_bytes(Bytes from, std::uint8_t* to) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
  return to + from.size();
}

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The pixel types of frames, little-endian. The kernels know these numbers.
enum class Dtype : std::uint8_t { uint8, int8, uint16, int16, uint32, int32, float32 };

enum class Encoding : std::uint8_t {
  raw,
  byte_offset,  ///< The binary section of a CBF file.
  bslz4,        ///< An HDF5 chunk of filter 32008.
  lz4,          ///< An HDF5 chunk of filter 32004.
  lz4_block,    ///< One bare LZ4 block, as Stream V1 sends it.
  events,       ///< The indices and counts of the lit pixels.
  bszstd,       ///< An HDF5 chunk of filter 32008 with Zstandard.
};

/// No frame or image has more pixels than this, so a frame's bytes can be counted in 32 bits.
inline constexpr std::size_t max_frame_pixels = std::size_t{1} << 28;

struct Shape {
  std::uint32_t rows = 0;
  std::uint32_t columns = 0;

  std::size_t pixels() const { return std::size_t{rows} * columns; }
  bool operator==(const Shape&) const = default;
};

std::size_t size_of(Dtype dtype);

struct FrameFormat {
  Shape shape;
  Dtype dtype = Dtype::int32;
  Encoding encoding = Encoding::raw;

  std::size_t decoded_bytes() const { return shape.pixels() * size_of(dtype); }
  bool operator==(const FrameFormat&) const = default;
};

/// Throws InputError for an empty shape or one past `max_frame_pixels`.
Shape checked_shape(std::uint64_t rows, std::uint64_t columns);

/// Takes numpy's names ("uint16", "<u2") in any letter case; throws InputError, listing the known ones.
Dtype dtype_named(std::string_view name);

std::string_view name_of(Dtype dtype);
std::string_view name_of(Encoding encoding);
std::string to_string(Shape shape);  ///< "1043 x 981": rows first.

/// Calls `function` with a zero of the C++ type of `dtype`.
template <class Function>
decltype(auto) with_type(Dtype dtype, Function&& function) {
  switch (dtype) {
    case Dtype::uint8:
      return function(std::uint8_t{});
    case Dtype::int8:
      return function(std::int8_t{});
    case Dtype::uint16:
      return function(std::uint16_t{});
    case Dtype::int16:
      return function(std::int16_t{});
    case Dtype::uint32:
      return function(std::uint32_t{});
    case Dtype::int32:
      return function(std::int32_t{});
    case Dtype::float32:
      break;
  }
  return function(float{});
}

}  // namespace scatterd
