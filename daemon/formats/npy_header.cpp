// NumPy's format: a magic, a version, the length of a header that is a Python dict, and the array.
#include "daemon/formats/npy_header.hpp"

#include "daemon/formats/stack.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr std::size_t header_limit = 1 << 16;

/// What follows `'key':` in the header.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw InputError("its NPY header has no '{}'", key);
  return trimmed(header.substr(colon + 1));
}

Element element_in(std::string_view header, bool allow_text) {
  const std::string_view value = value_of(header, "descr");
  if (value.find_first_of("'\"") != 0) throw InputError("structured NPY arrays are not supported");
  const std::string_view name = value.substr(1, value.find(value[0], 1) - 1);
  const std::string_view code = name.substr(name.find_first_of("<>|=") == 0 ? 1 : 0);
  if (allow_text && code.find_first_of("SU") == 0) return {};
  if (code.find_first_of("buif") != 0)
    throw InputError("the NPY type {} is not supported", quoted_text(name));
  const Element::Kind kind = code[0] == 'f'   ? Element::Kind::real
                             : code[0] == 'i' ? Element::Kind::signed_integer
                                              : Element::Kind::unsigned_integer;
  return checked_element(kind, whole_number(code.substr(1), "the size of its NPY type"), name[0] == '>');
}

std::vector<std::uint64_t> sizes_in(std::string_view header) {
  std::string_view text = value_of(header, "shape");
  if (!text.starts_with('(')) throw InputError("the shape in its NPY header is not a tuple");
  text = text.substr(1, text.find(')') - 1);
  std::vector<std::uint64_t> sizes;
  while (!trimmed(text).empty()) {
    const std::size_t comma = std::min(text.find(','), text.size());
    std::string_view size = trimmed(text.substr(0, comma));
    if (size.ends_with('L')) size.remove_suffix(1);  // Python 2
    sizes.push_back(whole_number(size, "a size in its NPY header"));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return sizes;
}

}  // namespace

NpyHeader read_npy_header(const Extent& file, bool allow_text) {
  const Extent lead = file.part(0, 12).loaded();
  const Bytes bytes = lead.bytes();
  if (bytes[6] < 1 || bytes[6] > 3) throw InputError("NPY version {} is not supported", bytes[6]);
  const std::size_t header_start = bytes[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = header_start; i-- > 8;) length = length << 8 | bytes[i];
  if (length > header_limit) throw InputError("its NPY header is past the limit of {} bytes", header_limit);
  const std::string header = file.part(header_start, length).text(0, length);

  return {header_start + length, element_in(header, allow_text), sizes_in(header),
          value_of(header, "fortran_order").starts_with("True")};
}

// Version 1 has ten bytes before its header, which is padded here to end at byte 128.
std::string npy_header_for(std::string_view type, Shape shape) {
  using namespace std::string_literals;
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}, {}), }}",
                                         type, shape.rows, shape.columns);
  return "\x93NUMPY\1\0\x76\0"s + fmt::format("{:<117}\n", header);
}

}  // namespace scatterd
