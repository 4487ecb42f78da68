// The images of a NumPy file.
#include <algorithm>
#include <mutex>

#include "daemon/formats/npy_header.hpp"
#include "daemon/formats/stack.hpp"

namespace scatterd {
namespace {

/// Of the images that a truncated file lacks, at most this many are counted.
constexpr std::uint64_t lost_images_limit = 1 << 16;

class NpyFile : public Stack {
 public:
  explicit NpyFile(const Extent& file) : file_(file) {
    NpyHeader header = read_npy_header(file);
    start_ = header.start;
    element_ = header.element;
    sizes_ = std::move(header.sizes);
    count_ = count_images(sizes_);
    shape_ = checked_shape(sizes_[sizes_.size() - 2], sizes_.back());
    fortran_order_ = header.fortran_order;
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
