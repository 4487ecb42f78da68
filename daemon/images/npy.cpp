// NumPy's format: a magic, a version, the length of a header that is a Python dict, and the array.
#include <algorithm>
#include <mutex>

#include "daemon/images/stack.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr std::size_t header_limit = 1 << 16;

/// A truncated file's header is believed up to this many images past its end.
constexpr std::uint64_t lost_images_limit = 1 << 16;

/// What follows `'key':` in the header.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw InputError("its NPY header has no '{}'", key);
  return trimmed(header.substr(colon + 1));
}

Element element_in(std::string_view header) {
  const std::string_view value = value_of(header, "descr");
  if (value.find_first_of("'\"") != 0) throw InputError("structured NPY arrays are not supported");
  const std::string_view name = value.substr(1, value.find(value[0], 1) - 1);
  const std::string_view code = name.substr(name.find_first_of("<>|=") == 0 ? 1 : 0);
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

class NpyFile : public Stack {
 public:
  explicit NpyFile(const Extent& file) : file_(file) {
    const Extent lead = file.part(0, 12).loaded();
    const Bytes bytes = lead.bytes();
    if (bytes[6] < 1 || bytes[6] > 3) throw InputError("NPY version {} is not supported", bytes[6]);
    const std::size_t header_start = bytes[6] == 1 ? 10 : 12;
    std::size_t length = 0;
    for (std::size_t i = header_start; i-- > 8;) length = length << 8 | bytes[i];
    if (length > header_limit) throw InputError("its NPY header is past the limit of {} bytes", header_limit);
    const std::string header = file.part(header_start, length).text(0, length);

    start_ = header_start + length;
    element_ = element_in(header);
    sizes_ = sizes_in(header);
    count_ = count_images(sizes_);
    shape_ = checked_shape(sizes_[sizes_.size() - 2], sizes_.back());
    fortran_order_ = value_of(header, "fortran_order").starts_with("True");
  }

  std::uint64_t size() const override {
    return std::min(count_, (file_.size() - start_) / image_bytes() + lost_images_limit);
  }

  std::optional<StoredImage> image(std::uint64_t index) const override {
    if (fortran_order_) return StoredImage{shape_, element_, Encoding::raw, gathered(index)};
    return raw_image_at(file_, start_ + index * image_bytes(), shape_, element_);
  }

 private:
  std::uint64_t image_bytes() const { return shape_.pixels() * element_.bytes; }

  /// In Fortran order the first index runs fastest, so every image is spread over the whole array.
  Extent gathered(std::uint64_t index) const {
    {
      const std::lock_guard lock(mutex_);
      if (whole_.size() == 0) whole_ = file_.part(start_, count_ * image_bytes()).loaded();
    }
    std::uint64_t first = 0;
    for (std::size_t axis = sizes_.size() - 2; axis-- > 0; index /= sizes_[axis]) {
      first = first * sizes_[axis] + index % sizes_[axis];
    }
    return Extent::filled(image_bytes(), [&](std::span<std::uint8_t> image) {
      auto out = image.begin();
      for (std::uint64_t row = 0; row < shape_.rows; ++row) {
        for (std::uint64_t column = 0; column < shape_.columns; ++column) {
          const std::uint64_t at = first + count_ * (row + shape_.rows * column);
          out = std::copy_n(&whole_.bytes()[at * element_.bytes], element_.bytes, out);
        }
      }
    });
  }

  Extent file_;
  std::uint64_t start_ = 0;
  Element element_;
  std::vector<std::uint64_t> sizes_;
  std::uint64_t count_ = 0;
  Shape shape_;
  bool fortran_order_ = false;
  mutable std::mutex mutex_;
  mutable Extent whole_;
};

}  // namespace

std::unique_ptr<Stack> open_npy(const Extent& file) {
  return std::make_unique<NpyFile>(file);
}

}  // namespace scatterd
