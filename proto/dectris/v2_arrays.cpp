#include "proto/dectris/v2_arrays.hpp"

#include <algorithm>
#include <array>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using Kind = CborItem::Kind;

constexpr std::uint64_t row_major_tag = 40;
constexpr std::uint64_t compression_tag = 56500;

/// The tags of little-endian typed arrays, in the order of Dtype.
constexpr std::array<std::uint64_t, 7> dtype_tags{64, 72, 69, 77, 70, 78, 85};

Shape read_shape(const CborItem& item) {
  if (!item.is_array_of(2) || item.items[0].kind != Kind::count || item.items[1].kind != Kind::count) {
    throw InputError("the array's shape is not two whole numbers");
  }
  return checked_shape(item.items[0].value, item.items[1].value);
}

Dtype read_dtype(const CborItem& item) {
  if (item.kind != Kind::tag) throw InputError("the array's pixels have no type tag");
  const auto* found = std::ranges::find(dtype_tags, item.value);
  if (found == dtype_tags.end()) {
    throw InputError("the array's type tag {} is not of little-endian 8, 16 or 32-bit pixels", item.value);
  }
  return static_cast<Dtype>(found - dtype_tags.begin());
}

Bytes read_bytes(const CborItem& item) {
  if (item.kind != Kind::bytes) throw InputError("the array's pixels are not a byte string");
  if (item.items.size() > 1) throw InputError("the array's byte string is in several chunks");
  return item.items.empty() ? item.data : item.items[0].data;
}

Encoding read_compression(const CborItem& item, Dtype dtype) {
  if (!item.is_array_of(3) || item.items[0].kind != Kind::text || item.items[1].kind != Kind::count) {
    throw InputError("the compression tag is not on [algorithm, modifier, bytes]");
  }
  const std::string algorithm = item.items[0].text();
  if (algorithm == "lz4") return Encoding::lz4;
  if (algorithm != "bslz4" && algorithm != "bszstd") {
    throw InputError("the compression {} is none of bslz4, bszstd and lz4", quoted_text(algorithm));
  }
  if (item.items[1].value != size_of(dtype)) {
    throw InputError("{} pixels are shuffled as elements of {} bytes", name_of(dtype), item.items[1].value);
  }
  return algorithm == "bslz4" ? Encoding::bslz4 : Encoding::bszstd;
}

}  // namespace

EncodedImage read_array(const CborItem& item) {
  const CborItem* array = item.tagged(row_major_tag);
  if (array == nullptr || !array->is_array_of(2))
    throw InputError("it is not a row-major array (CBOR tag 40)");
  FrameFormat format{read_shape(array->items[0]), read_dtype(array->items[1]), Encoding::raw};
  const CborItem& content = array->items[1].items[0];
  const CborItem* compressed = content.tagged(compression_tag);
  if (compressed == nullptr) return {format, read_bytes(content)};
  format.encoding = read_compression(*compressed, format.dtype);
  return {format, read_bytes(compressed->items[2])};
}

void write_array(CborWriter& writer, const EncodedImage& image) {
  const auto& [shape, dtype, encoding] = image.format;
  writer.tag(row_major_tag).array(2).array(2).count(shape.rows).count(shape.columns);
  writer.tag(dtype_tags.at(static_cast<std::size_t>(dtype)));
  if (encoding == Encoding::bslz4 || encoding == Encoding::bszstd || encoding == Encoding::lz4) {
    writer.tag(compression_tag).array(3).text(name_of(encoding));
    writer.count(encoding == Encoding::lz4 ? 0 : size_of(dtype));
  } else if (encoding != Encoding::raw) {
    throw InputError("Stream V2 carries raw, bslz4, bszstd and lz4 frames, not {}", name_of(encoding));
  }
  writer.bytes(image.data);
}

}  // namespace scatterd
