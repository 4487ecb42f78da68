#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// A mask, dark or flat as floats. A value that is not zero in the file is never rounded to zero.
struct Image {
  Shape shape;
  std::vector<float> values;
};

/// Reads EDF, TIFF, NPY, CBF, SMV, Fit2D msk or HDF5 (`file.h5::/path`), told apart by content. Throws
/// InputError naming the file and the cause.
Image read_image(const std::string& location);

/// Like `read_image`, but a stack gives the mean of its images, and dummy pixels give NaN.
Image read_mean_image(const std::string& location);

/// Gives the file in a location, which is the text before any `::`.
std::filesystem::path file_of(const std::string& location);

}  // namespace scatterd
