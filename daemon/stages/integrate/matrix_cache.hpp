#pragma once

#include "daemon/stages/integrate/layouts.hpp"

namespace scatterd {

/// What a tiled matrix is made from, beside its binning.
struct MatrixInputs {
  const Geometry& geometry;
  const std::vector<std::uint8_t>& mask;
  PixelFactors factors;
  std::uint64_t checksum;  ///< Of all of the above.
};

/// From the cache on disk; else built and, unless that is quick anyway, stored there.
DeviceMatrix cached_matrix(const MatrixInputs& inputs, const Binning& binning, MatrixLayout layout,
                           const Tuning& tuning, std::size_t max_entries);

}  // namespace scatterd
