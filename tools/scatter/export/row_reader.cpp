#include "tools/scatter/export/row_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/hdf5/node.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

RowReader::RowReader(hid_t file, const std::string& path, bool stacked)
    : path_(path), dataset_(h5in::open_dataset(file, path)), row_dimension_(stacked ? 1 : 0) {
  std::ranges::copy(h5in::sizes_of(dataset_), std::back_inserter(sizes_));
  if (sizes_.size() <= row_dimension_) throw InputError("{} is damaged", path);
  shape_.assign(std::next(sizes_.begin(), stacked ? 2 : 1), sizes_.end());
  row_size_ = std::reduce(shape_.begin(), shape_.end(), hsize_t{1}, std::multiplies());
  const h5::Handle type(H5Dget_type(dataset_), "read " + path);
  is_integer_ = H5Tget_class(type) == H5T_INTEGER;
  is_float32_ = !is_integer_ && H5Tget_size(type) == sizeof(float);
}

std::span<const long double> RowReader::row(hsize_t line, hsize_t row) {
  if (line != line_ || row < first_ || row >= end_) load(line, row);
  return std::span(block_).subspan((row - first_) * row_size_, row_size_);
}

std::string RowReader::text(long double number) const {
  if (std::isnan(number)) return "";
  if (is_integer_) return fmt::to_string(static_cast<std::uint64_t>(number));
  return is_float32_ ? fmt::to_string(static_cast<float>(number))
                     : fmt::to_string(static_cast<double>(number));
}

void RowReader::load(hsize_t line, hsize_t row) {
  constexpr hsize_t block_numbers = 4096;
  if (row >= rows() || row_size_ == 0) throw InputError("{} is damaged", path_);
  std::vector<hsize_t> corner(sizes_.size()), counts = sizes_;
  corner[0] = line;
  counts[0] = 1;
  corner[row_dimension_] = row;
  counts[row_dimension_] = std::clamp<hsize_t>(block_numbers / row_size_, 1, rows() - row);
  const h5::Handle chosen = space_of(sizes_);
  const std::string doing = "read " + path_;
  h5::check(H5Sselect_hyperslab(chosen, H5S_SELECT_SET, corner.data(), nullptr, counts.data(), nullptr),
            doing);
  block_.resize(counts[row_dimension_] * row_size_);
  h5::check(H5Dread(dataset_, H5T_NATIVE_LDOUBLE, space_of(counts), chosen, H5P_DEFAULT, block_.data()),
            doing);
  line_ = line;
  first_ = row;
  end_ = row + counts[row_dimension_];
}

}  // namespace scatterd
