// The matrix as a padded look-up table (ELL), as kernels/padded.cl reads it.
//
// The image is cut into strips of rows, and a strip into tiles, each as wide as a work-group can take. A tile
// lists its pixels as quads, which are aligned in the flat image whatever the length of a row.
#pragma once

#include "daemon/geometry/matrix.hpp"
#include "daemon/integrate/laid_out.hpp"
#include "daemon/opencl/tuning.hpp"

namespace scatterd {

struct PaddedLane {
  std::uint32_t slot = 0;
  std::uint16_t first_lane = 0, lanes = 0;
  float normalization = 0, count = 0;
};

/// Every tile has the same number of quads (`tiles`), of lanes (`segments`) and of words of `entries`.
using PaddedMatrix = LaidOut<std::uint32_t, PaddedLane, std::uint32_t>;

/// Leaves out the entries of no weight, and the pixels whose `normalization` is 0.
PaddedMatrix pad_matrix(const Matrix& matrix, Shape shape, const std::vector<float>& normalization,
                        const Tuning& tuning);

}  // namespace scatterd
