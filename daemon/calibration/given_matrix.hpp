// Bins that users give in place of a geometry's.
#pragma once

#include "daemon/calibration/geometry/matrix.hpp"
#include "daemon/formats/image.hpp"

namespace scatterd {

struct GivenMatrix {
  Matrix matrix;  ///< Its `radial` is empty if the file has no axis.
  std::size_t least_pixels = 0;
  bool exact = false;  ///< The file says that frames have just `least_pixels`.
  std::uint64_t checksum = 0;
};

/// Reads what scipy.sparse.save_npz writes (CSR, CSC or COO), or the `data`, `indices` and `indptr` of a
/// pyFAI engine. Throws InputError naming the file and the cause.
GivenMatrix read_matrix(const std::filesystem::path& path, std::size_t most_entries);

/// Throws InputError, naming `origin`, for a value that is no whole number up to `most`, or if none is above
/// 0. Negative values and NaN are no label, as 0 is.
std::vector<std::uint32_t> labels_of(const Image& image, std::uint32_t most, std::string_view origin);

/// A bin for each label from 1.
Matrix matrix_of_labels(const std::vector<std::uint32_t>& labels);

}  // namespace scatterd
