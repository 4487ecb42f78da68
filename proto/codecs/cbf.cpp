#include "proto/codecs/cbf.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "proto/codecs/byte_offset.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::string_view marker = "\x0C\x1A\x04\xD5";
constexpr std::string_view boundary = "--CIF-BINARY-FORMAT-SECTION--";
constexpr std::size_t mime_limit = 1 << 16;

/// In the order of Dtype.
constexpr std::array<std::string_view, 7> element_types{
    "unsigned 8-bit integer",  "signed 8-bit integer",  "unsigned 16-bit integer", "signed 16-bit integer",
    "unsigned 32-bit integer", "signed 32-bit integer", "signed 32-bit real IEEE"};

/// Drops blanks, line breaks and quotes, and gives lower case, so that a wrapped line reads like any other.
std::string squeezed(std::string_view text) {
  std::string result = lowercase(text);
  std::erase_if(result, [](char c) { return c == '"' || c == '\'' || static_cast<unsigned char>(c) <= ' '; });
  return result;
}

/// The MIME header of a binary section.
class MimeHeader {
 public:
  explicit MimeHeader(std::string_view text) {
    while (!text.empty()) {
      const std::string line = squeezed(text.substr(0, text.find_first_of("\r\n")));
      text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size() - 1) + 1);
      if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
        fields_.emplace_back(line.substr(0, colon), line.substr(colon + 1));
      } else if (!fields_.empty()) {
        fields_.back().second += line;
      }
    }
  }

  std::optional<std::string_view> text(std::string_view key) const {
    const auto field = std::ranges::find(fields_, lowercase(key), &Field::first);
    if (field == fields_.end()) return std::nullopt;
    return field->second;
  }

  std::uint64_t number(std::string_view key, std::optional<std::uint64_t> fallback = {}) const {
    const std::optional<std::string_view> value = text(key);
    if (!value && fallback) return *fallback;
    if (!value) throw InputError("the CBF header has no {}", key);
    return whole_number(*value, fmt::format("the CBF header's {}", key));
  }

 private:
  using Field = std::pair<std::string, std::string>;
  std::vector<Field> fields_;
};

Shape shape_in(const MimeHeader& header) {
  const Shape shape = checked_shape(header.number("X-Binary-Size-Second-Dimension"),
                                    header.number("X-Binary-Size-Fastest-Dimension"));
  const std::uint64_t elements = header.number("X-Binary-Number-of-Elements", shape.pixels());
  if (elements != shape.pixels() || header.number("X-Binary-Size-Third-Dimension", 1) > 1) {
    throw InputError("the CBF holds {} elements, which is not one image of {}", elements, to_string(shape));
  }
  return shape;
}

Encoding encoding_in(const MimeHeader& header) {
  constexpr std::string_view key = "conversions=";
  std::string_view name = header.text("Content-Type").value_or("");
  const std::size_t at = name.find(key);
  name = at == std::string_view::npos ? "x-cbf_none" : name.substr(at + key.size());
  name = name.substr(0, name.find(';'));
  if (name == "x-cbf_byte_offset") return Encoding::byte_offset;
  if (name != "x-cbf_none") {
    throw InputError("the CBF compression {} is not supported, only x-CBF_BYTE_OFFSET", quoted_text(name));
  }
  if (header.text("X-Binary-Element-Byte-Order") == "big_endian") {
    throw InputError("uncompressed BIG_ENDIAN data in a CBF is not supported");
  }
  return Encoding::raw;
}

/// numpy's default integers have 64 bits, and fabio writes them so. Their stream is also that of 32-bit
/// pixels, if every value fits.
Dtype narrowed_dtype(Bytes stream, Shape shape) {
  walk_byte_offset(stream, shape.pixels(), [](std::size_t, std::uint64_t sum) {
    if (const auto value = static_cast<std::int64_t>(sum); value != static_cast<std::int32_t>(value)) {
      throw InputError("the CBF holds the value {}, which does not fit in 32 bits", value);
    }
  });
  return Dtype::int32;
}

Dtype dtype_in(const MimeHeader& header, const CbfImage& image) {
  const std::string_view name = header.text("X-Binary-Element-Type").value_or("unsigned32-bitinteger");
  for (std::size_t i = 0; i < element_types.size(); ++i) {
    if (name == squeezed(element_types.at(i))) return static_cast<Dtype>(i);
  }
  if (name.ends_with("signed64-bitinteger") && image.format.encoding == Encoding::byte_offset) {
    return narrowed_dtype(image.data, image.format.shape);
  }
  throw InputError("the CBF element type {} is not supported", quoted_text(name));
}

}  // namespace

CbfImage parse_cbf(Bytes file) {
  const std::string_view text = text_of(file);
  const std::size_t marker_at = text.find(marker);
  if (marker_at == std::string_view::npos) {
    throw InputError(
        "the CBF has no binary section: it is truncated, or in a text encoding such as BASE64, which is not "
        "supported");
  }
  std::string_view mime = text.substr(0, marker_at).substr(marker_at - std::min(marker_at, mime_limit));
  if (const std::size_t at = mime.rfind(boundary); at != std::string_view::npos) mime.remove_prefix(at);
  const MimeHeader header(mime);

  const Bytes rest = file.subspan(marker_at + marker.size());
  const std::uint64_t size = header.number("X-Binary-Size");
  if (size > rest.size()) {
    throw InputError("the CBF is truncated: it holds {} of {} bytes of data", rest.size(), size);
  }
  if (text_of(rest.subspan(size)).find(marker) != std::string_view::npos) {
    throw InputError("a CBF with several binary sections is not supported");
  }
  CbfImage image{{.shape = shape_in(header), .encoding = encoding_in(header)}, rest.first(size)};
  image.format.dtype = dtype_in(header, image);
  return image;
}

std::optional<std::string> cbf_header_entry(std::string_view head, std::string_view key) {
  const std::string wanted = lowercase(key);
  for (head = head.substr(0, head.find(boundary)); !head.empty();) {
    std::string_view line = head.substr(0, head.find_first_of("\r\n"));
    head.remove_prefix(std::min(head.size(), line.size() + 1));
    line = trimmed(line.substr(line.starts_with('#') ? 1 : 0));
    if (wanted == "date" && line.size() > 10 && is_digit(line[0]) && line[4] == '-') return std::string(line);
    const std::size_t value = line.find_first_not_of(" \t:=", wanted.size());
    if (value != std::string_view::npos && value > wanted.size() && lowercase(line).starts_with(wanted))
      return std::string(line.substr(value));
  }
  return std::nullopt;
}

std::vector<std::uint8_t> make_cbf(const CbfImage& image) {
  const FrameFormat& format = image.format;
  if (format.encoding != Encoding::byte_offset && format.encoding != Encoding::raw) {
    throw InputError("a CBF cannot hold {} data", name_of(format.encoding));
  }
  const std::string head = fmt::format(
      "###CBF: VERSION 1.5, scatterd\r\n\r\ndata_frame\r\n\r\n_array_data.data\r\n;\r\n{}\r\n"
      "Content-Type: application/octet-stream;\r\n     conversions=\"{}\"\r\n"
      "Content-Transfer-Encoding: BINARY\r\nX-Binary-Size: {}\r\nX-Binary-ID: 1\r\n"
      "X-Binary-Element-Type: \"{}\"\r\nX-Binary-Element-Byte-Order: LITTLE_ENDIAN\r\n"
      "X-Binary-Number-of-Elements: {}\r\nX-Binary-Size-Fastest-Dimension: {}\r\n"
      "X-Binary-Size-Second-Dimension: {}\r\nX-Binary-Size-Padding: 0\r\n\r\n{}",
      boundary, format.encoding == Encoding::raw ? "x-CBF_NONE" : "x-CBF_BYTE_OFFSET", image.data.size(),
      element_types.at(static_cast<std::size_t>(format.dtype)), format.shape.pixels(), format.shape.columns,
      format.shape.rows, marker);
  const std::string tail = fmt::format("\r\n{}--\r\n;\r\n", boundary);
  std::vector<std::uint8_t> file(head.size() + image.data.size() + tail.size());
  auto out = file.begin();
  for (const Bytes section : {bytes_of(head), image.data, bytes_of(tail)}) {
    out = std::ranges::copy(section, out).out;
  }
  return file;
}

}  // namespace scatterd
