// Bins that come from a user's matrix or image of labels, instead of from the geometry.
#pragma once

#include "daemon/calibration/geometry/matrix.hpp"
#include "daemon/formats/image.hpp"

namespace scatterd {

struct GivenMatrix {
  Matrix matrix;  ///< Its `radial` is empty if the file has no axis.
  std::size_t least_pixels = 0;
  bool exact = false;  ///< The file has a shape, so frames must have exactly `least_pixels`.
  std::uint64_t checksum = 0;
};

/// Reads what scipy.sparse.save_npz writes (CSR, CSC or COO), or the `data`, `indices` and `indptr` of a
/// pyFAI engine. Throws InputError naming the file and the cause.
GivenMatrix read_matrix(const std::filesystem::path& path, std::size_t most_entries);

/// Converts an image to labels. Zero, negative values and NaN become 0, which means no label. Throws
/// InputError, naming `origin`, for a positive value that is fractional or above `most`, or if no value is
/// positive.
std::vector<std::uint32_t> labels_of(const Image& image, std::uint32_t most, std::string_view origin);

/// A matrix in which bin i has the pixels of label i + 1, each with weight 1.
Matrix matrix_of_labels(const std::vector<std::uint32_t>& labels);

}  // namespace scatterd
