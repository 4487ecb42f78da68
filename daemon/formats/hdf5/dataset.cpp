#include "daemon/formats/hdf5/dataset.hpp"

#include <algorithm>

#include "daemon/formats/hdf5/filters.hpp"

namespace scatterd::h5in {
namespace {

Element element_in(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ENUM) return element_in(h5::Handle(H5Tget_super(type), "read a type"));  // h5py's bool
  const std::size_t bytes = H5Tget_size(type);
  if (kind != H5T_INTEGER &&
      ((kind != H5T_FLOAT && kind != H5T_BITFIELD) || H5Tget_precision(type) != 8 * bytes)) {
    throw InputError("the dataset holds neither plain integers nor floats");
  }
  return checked_element(kind == H5T_FLOAT                ? Element::Kind::real
                         : H5Tget_sign(type) == H5T_SGN_2 ? Element::Kind::signed_integer
                                                          : Element::Kind::unsigned_integer,
                         bytes, H5Tget_order(type) == H5T_ORDER_BE);
}

/// A filter may leave a chunk as it is, such as when compressing would make it larger.
Encoding unless_skipped(Encoding encoding, unsigned skipped_filters) {
  return (skipped_filters & 1) != 0 ? Encoding::raw : encoding;
}

}  // namespace

Dataset::Dataset(h5::Handle dataset)
    : dataset_(std::move(dataset)),
      creation_(H5Dget_create_plist(dataset_), "read a dataset's layout"),
      path_(file_holding(dataset_)),
      type_(H5Dget_type(dataset_), "read a dataset's type"),
      sizes_(sizes_of(dataset_)),
      count_(count_images(sizes_)),
      shape_(checked_shape(sizes_[sizes_.size() - 2], sizes_.back())),
      element_(element_in(type_)),
      file_(Extent::of_file(path_)),
      chunks_(dataset_, count_, file_.size(), [this](std::uint64_t index) { return corner_of(index); }) {
  // Integers that do not fill their bytes, as with the N-bit filter, are widened by HDF5.
  const bool is_narrow = H5Tget_precision(type_) != 8 * element_.bytes;
  if (is_narrow) {
    type_ = {H5Tcopy(type_), "read a dataset's type"};
    h5::check(H5Tset_offset(type_, 0), "widen a dataset's type");
    h5::check(H5Tset_precision(type_, 8 * element_.bytes), "widen a dataset's type");
  }
  if (H5Pget_layout(creation_) == H5D_CHUNKED) {
    chunk_.resize(sizes_.size());
    h5::check(H5Pget_chunk(creation_, static_cast<int>(chunk_.size()), chunk_.data()),
              "read a chunk's shape");
    const bool one_image = chunk_[chunk_.size() - 2] == shape_.rows && chunk_.back() == shape_.columns &&
                           std::all_of(chunk_.begin(), chunk_.end() - 2, [](hsize_t n) { return n == 1; });
    if (one_image && !is_narrow && dtype_of(element_)) encoding_ = encoding_of(creation_);
  } else if (H5Pget_layout(creation_) == H5D_CONTIGUOUS && !is_narrow && H5Dget_storage_size(dataset_) > 0) {
    if (const haddr_t offset = H5Dget_offset(dataset_); offset != HADDR_UNDEF) offset_ = offset;
  }
}

std::optional<StoredImage> Dataset::image(std::uint64_t index) const {
  if (offset_)
    return raw_image_at(file_, *offset_ + index * shape_.pixels() * element_.bytes, shape_, element_);
  if (encoding_ && sizes_.size() > 2) return chunk_of(index, *encoding_);
  // A single image may well be all fill values, but in a stack they stand for a frame that never came.
  const Written part = sizes_.size() > 2 ? written(index) : Written::all;
  if (part == Written::nothing) return std::nullopt;
  if (part == Written::some) throw InputError("a part of it was never written");
  return read_on_host(index);
}

std::vector<hsize_t> Dataset::corner_of(std::uint64_t index) const {
  std::vector<hsize_t> corner(sizes_.size());
  for (std::size_t axis = sizes_.size() - 2; axis-- > 0; index /= sizes_[axis]) {
    corner[axis] = index % sizes_[axis];
  }
  return corner;
}

StoredImage Dataset::read_on_host(std::uint64_t index) const {
  constexpr std::string_view doing = "read the image";
  const auto held = h5::lock();
  provide_filters(creation_, element_.bytes);
  std::vector<hsize_t> count(sizes_.size() - 2, 1);
  count.insert(count.end(), {shape_.rows, shape_.columns});
  const h5::Handle in_memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr), doing);
  const h5::Handle in_file(H5Dget_space(dataset_), doing);
  h5::check(
      H5Sselect_hyperslab(in_file, H5S_SELECT_SET, corner_of(index).data(), nullptr, count.data(), nullptr),
      doing);
  H5D_fill_time_t fill_time = H5D_FILL_TIME_NEVER;
  H5Pget_fill_time(creation_, &fill_time);
  const auto read = [&](std::span<std::uint8_t> out) {
    if (fill_time == H5D_FILL_TIME_NEVER) std::ranges::fill(out, 0);  // HDF5 skips absent chunks then
    h5::check(H5Dread(dataset_, type_, in_memory, in_file, H5P_DEFAULT, out.data()), doing);
  };
  return {shape_, element_, Encoding::raw, Extent::filled(shape_.pixels() * element_.bytes, read)};
}

Dataset::Written Dataset::written(std::uint64_t index) const {
  const auto held = h5::lock();
  if (chunk_.empty()) return H5Dget_storage_size(dataset_) > 0 ? Written::all : Written::nothing;
  bool any = false, all = true;
  std::vector<hsize_t> corner = corner_of(index);
  for (std::size_t axis = 0; axis < corner.size(); ++axis) corner[axis] -= corner[axis] % chunk_[axis];
  hsize_t& row = corner[corner.size() - 2];
  hsize_t& column = corner.back();
  for (row = 0; row < shape_.rows; row += chunk_[chunk_.size() - 2]) {
    for (column = 0; column < shape_.columns; column += chunk_.back()) {
      const bool is_there = stored_bytes(dataset_, corner) > 0;
      any |= is_there;
      all &= is_there;
    }
  }
  return all ? Written::all : any ? Written::some : Written::nothing;
}

std::optional<StoredImage> Dataset::chunk_of(std::uint64_t index, Encoding encoding) const {
  const std::optional<ChunkPlace> place = chunks_.find(index);
  if (!place) return read_chunk(index, encoding);
  if (place->bytes == 0) return std::nullopt;
  return StoredImage{shape_, element_, unless_skipped(encoding, place->skipped_filters),
                     file_.part(place->offset, place->bytes)};
}

std::optional<StoredImage> Dataset::read_chunk(std::uint64_t index, Encoding encoding) const {
  const auto held = h5::lock();
  const std::vector<hsize_t> corner = corner_of(index);
  const std::uint64_t bytes = stored_bytes(dataset_, corner);
  if (bytes == 0) return std::nullopt;
  if (bytes > file_.size()) throw InputError("its chunk of {} bytes is larger than the file", bytes);

  unsigned skipped_filters = 0;
  const auto read = [&](std::span<std::uint8_t> out) {
    h5::check(h5::read_chunk(dataset_, corner.data(), skipped_filters, out.data(), out.size()),
              "read the image's chunk");
  };
  const Extent data = Extent::filled(bytes, read);
  return StoredImage{shape_, element_, unless_skipped(encoding, skipped_filters), data};
}

}  // namespace scatterd::h5in
