// The matrix as a padded look-up table (ELL), as kernels/integrate/ell.cl reads it.
//
// The image is cut into strips of rows, and a strip into tiles, each as wide as a work-group can take. A tile
// lists its pixels as quads, which are aligned in the flat image whatever the length of a row.
#pragma once

#include "daemon/base/opencl/tuning.hpp"
#include "daemon/calibration/geometry/matrix.hpp"
#include "daemon/stages/integrate/tiled_layout.hpp"

namespace scatterd {

struct EllLane {
  std::uint32_t slot = 0;
  std::uint16_t first_lane = 0, lanes = 0;
  float normalization = 0, count = 0;
};

/// Every tile has the same number of quads (`tiles`), of lanes (`segments`) and of words of `entries`.
using EllMatrix = TiledLayout<std::uint32_t, EllLane, std::uint32_t>;

/// Leaves out the entries of no weight, and the pixels whose `normalization` is 0.
EllMatrix ell_matrix(const Matrix& matrix, Shape shape, const std::vector<float>& normalization,
                     const Tuning& tuning);

}  // namespace scatterd
