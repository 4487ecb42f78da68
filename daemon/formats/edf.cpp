// The ESRF data format: blocks of a text header in braces, with `key = value ;` entries, and binary data.
#include <algorithm>
#include <array>
#include <map>

#include "daemon/formats/stack.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

using Kind = Element::Kind;
using Header = std::map<std::string, std::string, std::less<>>;  ///< Keys and values in lower case.

constexpr std::size_t header_limit = 1 << 20;

enum class Packing : std::uint8_t { none, deflate, byte_offset };

struct EdfBlock {
  Shape shape;
  Element element;
  Packing packing = Packing::none;
  Extent data;
};

/// Reads the header at `at` and moves past it; gives nothing if only blanks or padding are left.
std::optional<Header> read_header(const Extent& file, std::uint64_t& at) {
  std::string text;
  std::size_t end = std::string::npos;
  for (std::size_t size = 2048; end == std::string::npos; size *= 2) {
    if (size > header_limit) throw InputError("an EDF header is past the limit of {} bytes", header_limit);
    text = file.text(at, size);
    end = std::min(text.find("}\n"), text.find("}\r\n"));
    if (text.size() < size) break;
  }
  const std::size_t start = text.find_first_not_of(std::string_view(" \t\r\n\0", 5));
  if (start == std::string::npos) return std::nullopt;
  if (text[start] != '{') throw InputError("no EDF header starts at byte {}", at);
  if (end == std::string::npos) throw InputError("it is truncated inside an EDF header");
  at += text.find('\n', end) + 1;

  Header header;
  for (std::string_view rest = std::string_view(text).substr(start + 1, end - start); !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find_first_of(";\n}"));
    rest.remove_prefix(entry.size() + 1);
    if (const std::size_t equals = entry.find('='); equals != std::string_view::npos) {
      header[lowercase(trimmed(entry.substr(0, equals)))] = lowercase(trimmed(entry.substr(equals + 1)));
    }
  }
  return header;
}

std::string_view text_in(const Header& header, std::string_view key) {
  const auto entry = header.find(lowercase(key));
  return entry == header.end() ? std::string_view() : entry->second;
}

std::uint64_t number_in(const Header& header, std::string_view key,
                        std::optional<std::uint64_t> fallback = {}) {
  const std::string_view text = text_in(header, key);
  if (!text.empty()) return whole_number(text, fmt::format("the EDF header's {}", key));
  if (!fallback) throw InputError("the EDF header has no {}", key);
  return *fallback;
}

Element element_in(const Header& header) {
  using Width = std::pair<std::string_view, std::size_t>;
  static constexpr std::array<Width, 9> integers{{{"byte", 1},
                                                  {"8", 1},
                                                  {"short", 2},
                                                  {"shortinteger", 2},
                                                  {"16", 2},
                                                  {"integer", 4},
                                                  {"long", 4},
                                                  {"32", 4},
                                                  {"64", 8}}};
  static constexpr std::array<Width, 9> reals{{{"float", 4},
                                               {"floatvalue", 4},
                                               {"float32", 4},
                                               {"floatieee32", 4},
                                               {"double", 8},
                                               {"doublevalue", 8},
                                               {"float64", 8},
                                               {"floatieee64", 8},
                                               {"doubleieee64", 8}}};
  const std::string_view order = text_in(header, "ByteOrder");
  if (!order.empty() && order != "lowbytefirst" && order != "highbytefirst") {
    throw InputError("the EDF ByteOrder {} is not supported", quoted_text(order));
  }
  const std::string_view name = text_in(header, "DataType");
  const auto [kind, prefix] = name.starts_with("unsigned") ? std::pair(Kind::unsigned_integer, 8)
                              : name.starts_with("signed") ? std::pair(Kind::signed_integer, 6)
                                                           : std::pair(Kind::real, 0);
  for (const auto& [width, bytes] : kind == Kind::real ? reals : integers) {
    if (name.substr(prefix) == width) return checked_element(kind, bytes, order == "highbytefirst");
  }
  throw InputError("the EDF DataType {} is not supported", quoted_text(name));
}

Packing packing_in(const Header& header) {
  const std::string_view name = text_in(header, "Compression");
  if (name.empty() || name.starts_with("no") || name == "uncompressed") return Packing::none;
  if (name.starts_with("gz") || name == "z" || name == "zlib" || name == "zcompression")
    return Packing::deflate;
  if (name.ends_with("offset")) return Packing::byte_offset;
  throw InputError("the EDF Compression {} is not supported", quoted_text(name));
}

/// Takes the data at `at` and moves past it.
EdfBlock read_block(const Header& header, const Extent& file, std::uint64_t& at) {
  if (header.contains("edf_binaryfilename")) {
    throw InputError("EDF data in another file (EDF_BinaryFileName) is not supported");
  }
  if (number_in(header, "Dim_3", 1) != 1) throw InputError("an EDF block with a Dim_3 is not supported");
  const std::uint64_t columns = number_in(header, "Dim_1");
  EdfBlock block{checked_shape(number_in(header, "Dim_2"), columns), element_in(header), packing_in(header)};
  const std::uint64_t plain_size = block.shape.pixels() * block.element.bytes;
  const std::uint64_t size = number_in(header, "EDF_BinarySize", number_in(header, "Size", plain_size));
  if (block.packing == Packing::none && size < plain_size) {
    throw InputError("the EDF header's Size is {}, but its {} image needs {} bytes", size,
                     to_string(block.shape), plain_size);
  }
  block.data = file.part(at, size);
  at += size;
  return block;
}

class EdfFile : public Stack {
 public:
  explicit EdfFile(const Extent& file) {
    try {
      read_blocks(file);
    } catch (const InputError& error) {
      damage_ = error.what();
    }
  }

  std::uint64_t size() const override { return blocks_.size() + (breaks_off() ? 1 : 0); }
  bool breaks_off() const override { return !damage_.empty(); }

  std::optional<StoredImage> image(std::uint64_t index) const override {
    if (index >= blocks_.size()) throw InputError("{}", damage_);
    const auto& [shape, element, packing, data] = blocks_[index];
    if (packing == Packing::byte_offset) {
      const Element pixel{element.kind, element.bytes};
      if (!dtype_of(pixel)) throw InputError("64-bit byte-offset data in an EDF is not supported");
      return StoredImage{shape, pixel, Encoding::byte_offset, data};
    }
    return raw_image_at(packing == Packing::none ? data : inflated(data, shape.pixels() * element.bytes), 0,
                        shape, element);
  }

 private:
  void read_blocks(const Extent& file) {
    Header defaults;
    std::uint64_t at = 0;
    for (bool first = true; std::optional<Header> header = read_header(file, at); first = false) {
      // A file may open with a general header, which has no data and gives defaults to the blocks.
      if (first && header->contains("edf_dataformatversion") && !header->contains("edf_datablockid") &&
          number_in(*header, "EDF_BinarySize", number_in(*header, "Size", 0)) == 0) {
        defaults = *header;
        std::erase_if(defaults, [](const auto& entry) { return entry.first.ends_with("size"); });
        continue;
      }
      header->insert(defaults.begin(), defaults.end());
      blocks_.push_back(read_block(*header, file, at));
    }
  }

  std::vector<EdfBlock> blocks_;
  std::string damage_;  ///< Why the file cannot be read past `blocks_`.
};

}  // namespace

std::unique_ptr<Stack> open_edf(const Extent& file) {
  return std::make_unique<EdfFile>(file);
}

}  // namespace scatterd
