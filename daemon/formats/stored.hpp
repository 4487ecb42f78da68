// Images as files store them, and their conversion to what scatterd computes with.
#pragma once

#include <cmath>
#include <optional>

#include "daemon/formats/extent.hpp"
#include "daemon/formats/image.hpp"

namespace scatterd {

/// The type of a stored number: an integer of 1, 2, 4 or 8 bytes, or an IEEE float of 2, 4 or 8.
struct Element {
  enum class Kind : std::uint8_t { unsigned_integer, signed_integer, real };
  Kind kind = Kind::unsigned_integer;
  std::size_t bytes = 1;
  bool big_endian = false;

  bool operator==(const Element&) const = default;
};

/// Throws InputError for a size that Element does not allow.
Element checked_element(Element::Kind kind, std::size_t bytes, bool big_endian);

Element element_of(Dtype dtype);

/// The pixel type that has the same bytes, if there is one.
std::optional<Dtype> dtype_of(Element element);

/// Pixels within `delta` of `value` have no data.
struct Dummy {
  double value, delta;

  bool covers(double pixel) const { return std::abs(pixel - value) <= delta; }
};

/// One image in row-major order. Unless it is raw, `dtype_of(element)` has a value.
struct StoredImage {
  Shape shape;
  Element element;
  Encoding encoding = Encoding::raw;
  Extent data;
  std::optional<Dummy> dummy;  ///< What the file says of this image.
};

/// The raw image that starts at `offset`; throws InputError if the file ends before it does.
StoredImage raw_image_at(const Extent& file, std::uint64_t offset, Shape shape, Element element);

/// One byte for each bit of `packed`, whose rows are `row_bytes` long.
StoredImage unpacked_bits(Bytes packed, Shape shape, std::size_t row_bytes, bool high_bit_first);

struct StoredFrame {
  FrameFormat format;
  Extent data;
};

/// Gives an image as a frame. Data of a Dtype is neither copied nor read. Otherwise bytes are swapped, floats
/// become float32, and 64-bit integers 32-bit ones. Throws InputError for an integer that does not fit.
/// Dummy pixels of floats become NaN.
StoredFrame frame_of(const StoredImage& stored);

Image image_of(const StoredImage& stored);

}  // namespace scatterd
