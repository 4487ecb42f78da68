// The ESRF data format: blocks of a text header in braces, with `key = value ;` entries, and binary data.
#include <algorithm>
#include <array>
#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/formats/stack.hpp"
#include "daemon/formats/text_header.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

using Kind = Element::Kind;
using Header = TextHeader;

enum class Packing : std::uint8_t { none, deflate, byte_offset };

struct EdfBlock {
  Shape shape;
  Element element;
  Packing packing = Packing::none;
  Extent data;
  std::optional<Dummy> dummy;
  std::uint64_t header_at = 0;
};

/// Reads the header at `at` and moves past it; gives nothing if only blanks or padding are left.
std::optional<Header> read_header(const Extent& file, std::uint64_t& at) {
  std::string text;
  std::size_t end = std::string::npos;
  for (std::size_t size = 2048; end == std::string::npos; size *= 2) {
    if (size > Header::most_bytes)
      throw InputError("an EDF header is past the limit of {} bytes", Header::most_bytes);
    text = file.text(at, size);
    end = std::min(text.find("}\n"), text.find("}\r\n"));
    if (text.size() < size) break;
  }
  const std::size_t start = text.find_first_not_of(std::string_view(" \t\r\n\0", 5));
  if (start == std::string::npos) return std::nullopt;
  if (text[start] != '{') throw InputError("no EDF header starts at byte {}", at);
  if (end == std::string::npos) throw InputError("it is truncated inside an EDF header");
  at += text.find('\n', end) + 1;
  return Header("EDF", std::string_view(text).substr(start + 1, end - start));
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
  const std::string_view order = header.text("ByteOrder");
  if (!order.empty() && order != "lowbytefirst" && order != "highbytefirst") {
    throw InputError("the EDF ByteOrder {} is not supported", quoted_text(order));
  }
  const std::string_view name = header.text("DataType");
  const auto [kind, prefix] = name.starts_with("unsigned") ? std::pair(Kind::unsigned_integer, 8)
                              : name.starts_with("signed") ? std::pair(Kind::signed_integer, 6)
                                                           : std::pair(Kind::real, 0);
  for (const auto& [width, bytes] : kind == Kind::real ? reals : integers) {
    if (name.substr(prefix) == width) return checked_element(kind, bytes, order == "highbytefirst");
  }
  throw InputError("the EDF DataType {} is not supported", quoted_text(name));
}

Packing packing_in(const Header& header) {
  const std::string_view name = header.text("Compression");
  if (name.empty() || name.starts_with("no") || name == "uncompressed") return Packing::none;
  if (name.starts_with("gz") || name == "z" || name == "zlib" || name == "zcompression")
    return Packing::deflate;
  if (name.ends_with("offset")) return Packing::byte_offset;
  throw InputError("the EDF Compression {} is not supported", quoted_text(name));
}

/// By the format's rules, a dummy that cannot be told from zero is none.
std::optional<Dummy> dummy_in(const Header& header) {
  const double value = header.real("Dummy").value_or(0);
  const double delta = header.real("DDummy").value_or(std::max(0.1, 1e-4 * std::abs(value)));
  return std::abs(value) > delta ? std::optional(Dummy{value, delta}) : std::nullopt;
}

/// Takes the data at `at` and moves past it.
EdfBlock read_block(const Header& header, const Extent& file, std::uint64_t& at) {
  if (header.contains("edf_binaryfilename")) {
    throw InputError("EDF data in another file (EDF_BinaryFileName) is not supported");
  }
  if (header.number("Dim_3", 1) != 1) throw InputError("an EDF block with a Dim_3 is not supported");
  const std::uint64_t columns = header.number("Dim_1");
  EdfBlock block{checked_shape(header.number("Dim_2"), columns), element_in(header), packing_in(header)};
  const std::uint64_t plain_size = block.shape.pixels() * block.element.bytes;
  const std::uint64_t size = header.number("EDF_BinarySize", header.number("Size", plain_size));
  if (block.packing == Packing::none && size < plain_size) {
    throw InputError("the EDF header's Size is {}, but its {} image needs {} bytes", size,
                     to_string(block.shape), plain_size);
  }
  block.data = file.part(at, size);
  block.dummy = dummy_in(header);
  at += size;
  return block;
}

bool starts_header(const Extent& file, std::uint64_t at) {
  const std::string text = file.text(at, 64);
  return at == file.size() || (trimmed(text).starts_with('{') && text.find('=') != std::string::npos &&
                               text.find('\0') == std::string::npos);
}

class EdfFile : public Stack {
 public:
  explicit EdfFile(const Extent& file) : file_(file) {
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
    const auto& [shape, element, packing, data, dummy, header_at] = blocks_[index];
    if (packing == Packing::byte_offset) {
      const Element pixel{element.kind, element.bytes};
      if (!dtype_of(pixel)) throw InputError("64-bit byte-offset data in an EDF is not supported");
      return StoredImage{shape, pixel, Encoding::byte_offset, data, dummy};
    }
    StoredImage stored = raw_image_at(
        packing == Packing::none ? data : inflated(data, shape.pixels() * element.bytes), 0, shape, element);
    stored.dummy = dummy;
    return stored;
  }

  std::optional<std::string> header_entry(std::uint64_t index, std::string_view key) const override {
    std::uint64_t at = blocks_.at(index).header_at;
    Header header = read_header(file_, at).value();
    header.inherit(defaults_);
    return header.entry(key);
  }

 private:
  void read_blocks(const Extent& file) {
    for (std::uint64_t at = 0, header_at = 0; std::optional<Header> header = read_header(file, at);
         header_at = at) {
      const bool first = header_at == 0;
      // A file may open with a general header, which has no data and gives defaults to the blocks.
      if (first && header->contains("edf_dataformatversion") && !header->contains("edf_datablockid") &&
          header->number("EDF_BinarySize", header->number("Size", 0)) == 0) {
        defaults_ = *header;
        continue;
      }
      header->inherit(defaults_);
      const EdfBlock block = read_block(*header, file, at);
      if (header->text("EDF_DataBlockID").ends_with(".error")) {
        log_warning("an EDF block of variances is not a frame, and is not used; errors come from the config");
        continue;
      }
      blocks_.emplace_back(block).header_at = header_at;
      // A GE detector writes all its frames behind one header, which describes the first.
      const bool has_more = first && block.packing == Packing::none && !starts_header(file, at);
      for (std::uint64_t frame = 1; has_more && frame < header->number("Num_Images", 1); ++frame)
        blocks_.push_back(read_block(*header, file, at));
    }
  }

  Extent file_;
  Header defaults_{"EDF"};
  std::vector<EdfBlock> blocks_;
  std::string damage_;  ///< Why the file cannot be read past `blocks_`.
};

}  // namespace

std::unique_ptr<Stack> open_edf(const Extent& file) {
  return std::make_unique<EdfFile>(file);
}

}  // namespace scatterd
