#pragma once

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

}  // namespace scatterd
