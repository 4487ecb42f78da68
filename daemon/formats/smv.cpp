// The SMV format of ADSC and Rigaku (d*TREK): one text header in braces, with `KEY=value;` entries, and one
// image.
#include <algorithm>
#include <array>

#include "daemon/formats/stack.hpp"
#include "daemon/formats/text_header.hpp"

namespace scatterd {
namespace {

Element element_in(const TextHeader& header) {
  using Kind = Element::Kind;
  struct Type {
    std::string_view name;
    Kind kind;
    std::size_t bytes;
  };
  constexpr std::array<Type, 12> types{{{"unsigned char", Kind::unsigned_integer, 1},
                                        {"signed char", Kind::signed_integer, 1},
                                        {"unsigned short", Kind::unsigned_integer, 2},
                                        {"unsigned short int", Kind::unsigned_integer, 2},
                                        {"signed short", Kind::signed_integer, 2},
                                        {"short int", Kind::signed_integer, 2},
                                        {"unsigned long", Kind::unsigned_integer, 4},
                                        {"unsigned long int", Kind::unsigned_integer, 4},
                                        {"signed long", Kind::signed_integer, 4},
                                        {"long int", Kind::signed_integer, 4},
                                        {"float", Kind::real, 4},
                                        {"float ieee", Kind::real, 4}}};
  std::string name(header.text("Data_type").empty() ? header.text("TYPE") : header.text("Data_type"));
  std::ranges::replace(name, '_', ' ');
  // ADSC's programs write "mad" for the type, or none, and mean unsigned shorts.
  const auto* const type =
      std::ranges::find(types, name.empty() || name == "mad" ? "unsigned short" : name, &Type::name);
  if (type == types.end()) throw InputError("the SMV type {} is not supported", quoted_text(name));
  const std::string_view order = header.text("BYTE_ORDER");
  if (order != "little_endian" && order != "big_endian")
    throw InputError("the SMV BYTE_ORDER {} is not supported", quoted_text(order));
  return checked_element(type->kind, type->bytes, order == "big_endian");
}

class SmvFile : public Stack {
 public:
  explicit SmvFile(Extent file) : file_(std::move(file)) {}

  std::uint64_t size() const override { return 1; }

  std::optional<StoredImage> image(std::uint64_t /*index*/) const override {
    const TextHeader header = read_header();
    if (!header.text("RAXIS_COMPRESSION_RATIO").empty() ||
        (!header.text("COMPRESSION").empty() && header.text("COMPRESSION") != "none"))
      throw InputError("compressed SMV data is not supported");
    if (header.number("DIM", 2) != 2) throw InputError("an SMV image must have a DIM of 2");
    const Shape shape = checked_shape(header.number("SIZE2"), header.number("SIZE1"));
    return raw_image_at(file_, header.number("HEADER_BYTES"), shape, element_in(header));
  }

  std::optional<std::string> header_entry(std::uint64_t /*index*/, std::string_view key) const override {
    return read_header().entry(key);
  }

 private:
  TextHeader read_header() const {
    const std::string text = file_.text(0, TextHeader::most_bytes);
    return TextHeader("SMV", std::string_view(text).substr(1, text.find('}')));
  }

  Extent file_;
};

}  // namespace

std::unique_ptr<Stack> open_smv(const Extent& file) {
  return std::make_unique<SmvFile>(file);
}

}  // namespace scatterd
