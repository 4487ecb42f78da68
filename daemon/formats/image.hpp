#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// A mask, dark or flat. A stored value that is not zero is not zero here either.
struct Image {
  Shape shape;
  std::vector<float> values;
};

/// Reads EDF, TIFF, NPY, CBF, Fit2D msk or HDF5 (`file.h5::/path`), told apart by content. Throws
/// InputError naming the file and the cause.
Image read_image(const std::string& location);

/// The file of a location: all of it, or what comes before the `::`.
std::filesystem::path file_of(const std::string& location);

}  // namespace scatterd
