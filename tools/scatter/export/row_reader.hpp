#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/formats/hdf5/handle.hpp"

namespace scatterd {

/// Reads the rows of a dataset a block at a time. A long double holds a number of any column type exactly.
class RowReader {
 public:
  /// In a `stacked` dataset, the line of the scan comes before the row.
  RowReader(hid_t file, const std::string& path, bool stacked);

  hsize_t rows() const { return sizes_[row_dimension_]; }
  const std::vector<hsize_t>& row_shape() const { return shape_; }
  hsize_t row_size() const { return row_size_; }

  /// The result is valid until the next call.
  std::span<const long double> row(hsize_t line, hsize_t row);

  hsize_t whole_number(hsize_t line, hsize_t index) { return static_cast<hsize_t>(row(line, index)[0]); }

  /// Gives the shortest text that reads back as the stored number. NaN becomes an empty text.
  std::string text(long double number) const;

 private:
  void load(hsize_t line, hsize_t row);

  std::string path_;
  h5::Handle dataset_;
  std::size_t row_dimension_;
  std::vector<hsize_t> sizes_, shape_;
  hsize_t row_size_ = 1, line_ = 0, first_ = 0, end_ = 0;
  bool is_integer_ = false, is_float32_ = false;
  std::vector<long double> block_;
};

}  // namespace scatterd
