// The matrix as a padded look-up table (ELL), as kernels/integrate/ell.cl reads it.
//
// The image is cut into strips of rows, and a strip into tiles, each as wide as a work-group can take. A tile
// lists its pixels as quads: four adjacent pixels whose flat index starts at a multiple of 4, so a quad may
// span two rows.
#pragma once

#include "daemon/base/opencl/tuning.hpp"
#include "daemon/calibration/geometry/matrix.hpp"
#include "daemon/stages/integrate/tiled_layout.hpp"

namespace scatterd {

/// EllLane of kernels/integrate/ell.cl.
struct EllLane {
  std::uint32_t slot = 0;
  std::uint16_t first_lane = 0, lanes = 0;
  float normalization = 0, count = 0;
};

/// In this layout `tiles` holds quad indices, `segments` an EllLane for each lane, and `entries` the packed
/// weights and offsets. Every tile takes the same number of elements in each.
using EllMatrix = TiledLayout<std::uint32_t, EllLane, std::uint32_t>;

/// Leaves out the entries of zero weight, and the pixels whose `normalization` is 0.
EllMatrix ell_matrix(const Matrix& matrix, Shape shape, const std::vector<float>& normalization,
                     const Tuning& tuning);

}  // namespace scatterd
