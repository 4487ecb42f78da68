#pragma once

#include <vector>

#include "daemon/calibration/geometry/geometry.hpp"
#include "scatterd/binning.hpp"

namespace scatterd {

/// The share of each pixel in each bin, in CSR form with a row per bin. A cake's bins run
/// [azimuth][radial]. Within a row, pixels ascend.
struct Matrix {
  std::vector<std::uint32_t> offsets;  ///< Where each bin's entries start, and then their total.
  std::vector<std::uint32_t> pixels;   ///< Row-major indices.
  std::vector<float> weights;
  std::vector<double> radial;     ///< Bin centres, in the binning's unit.
  std::vector<double> azimuthal;  ///< Bin centres in degrees, or in a map's second unit; empty for a curve.

  std::size_t bins() const { return offsets.size() - 1; }
};

/// Pixels that are non-zero in `mask` (of `shape`) are left out. The result does not depend on the number
/// of threads. Throws InputError, before taking the memory, if there would be more than `max_entries`.
Matrix build_matrix(const Geometry& geometry, Shape shape, const std::vector<std::uint8_t>& mask,
                    const Binning& binning, std::size_t max_entries);

/// Returns `binning` with its open ranges filled in from this geometry and mask. With the result, any other
/// geometry or mask gives exactly the same axes.
Binning with_axes_of(const Geometry& geometry, Shape shape, const std::vector<std::uint8_t>& mask,
                     const Binning& binning);

}  // namespace scatterd
