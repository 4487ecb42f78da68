#pragma once

#include "daemon/stages/integrate/csc.hpp"
#include "daemon/stages/integrate/layouts.hpp"

namespace scatterd {

/// The inputs of a matrix, apart from its binning.
struct MatrixInputs {
  const Geometry& geometry;
  const std::vector<std::uint8_t>& mask;
  PixelFactors factors;
  std::uint64_t checksum;  ///< Must cover all the members above.
};

/// Loads the matrix from the disk cache, or builds and stores it. Matrices for small frames are quick to
/// build, and are not cached.
DeviceMatrix cached_matrix(const MatrixInputs& inputs, const Binning& binning, MatrixLayout layout,
                           const Tuning& tuning, std::size_t max_entries);

/// Does the same for the matrix by pixel. The checksum of `inputs` must cover the dark.
PixelMatrix cached_pixel_matrix(const MatrixInputs& inputs, const Binning& binning, std::size_t max_entries);

}  // namespace scatterd
