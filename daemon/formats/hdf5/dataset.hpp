#pragma once

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/hdf5/chunk_index.hpp"
#include "daemon/formats/stack.hpp"

namespace scatterd::h5in {

/// The images of a dataset of two or more dimensions. The last two are rows and columns, and the others
/// number the images in row-major order. An image that is contiguous in its file is located but not read.
class Dataset : public Stack {
 public:
  /// Throws InputError unless the dataset holds numbers. Hold h5::lock().
  explicit Dataset(h5::Handle dataset);

  std::uint64_t size() const override { return count_; }
  std::optional<StoredImage> image(std::uint64_t index) const override;
  std::vector<std::filesystem::path> linked_files() const override { return {path_}; }

  enum class Written : std::uint8_t { nothing, some, all };
  /// Says how much of an image is in the file.
  virtual Written written(std::uint64_t index) const;

  const Sizes& sizes() const { return sizes_; }
  Shape shape() const { return shape_; }

 protected:
  /// The coordinates of an image's first pixel.
  std::vector<hsize_t> corner_of(std::uint64_t index) const;

  /// Has HDF5 read and decode an image, whatever the layout.
  StoredImage read_on_host(std::uint64_t index) const;

  h5::Handle dataset_;
  h5::Handle creation_;
  std::filesystem::path path_;

 private:
  std::optional<StoredImage> chunk_of(std::uint64_t index, Encoding encoding) const;
  std::optional<StoredImage> read_chunk(std::uint64_t index, Encoding encoding) const;

  h5::Handle type_;
  Sizes sizes_;
  std::uint64_t count_;
  Shape shape_;
  Element element_;
  std::vector<hsize_t> chunk_;           ///< Empty unless it is chunked.
  std::optional<Encoding> encoding_;     ///< Set if each chunk is one image that can be passed on as it is.
  std::optional<std::uint64_t> offset_;  ///< Set if all images lie in one run in the file.
  Extent file_;
  ChunkIndex chunks_;  ///< It is used only if `encoding_` is set.
};

/// Opens a dataset; a virtual one reads its chunks from its source files. `depth` counts the virtual datasets
/// that led here. Takes h5::lock() itself.
std::unique_ptr<Dataset> open_images(hid_t place, const std::string& path, int depth = 0);

}  // namespace scatterd::h5in
