// The matrix bin by bin, as kernels/integrate/csr_by_bin.cl reads it.
#pragma once

#include "daemon/base/opencl/tuning.hpp"
#include "daemon/calibration/geometry/matrix.hpp"

namespace scatterd {

/// The per-pixel corrections that are built into a matrix for the device. `dark` may be empty.
struct PixelFactors {
  Shape shape;
  const std::vector<float>& normalization;
  const std::vector<float>& dark;
};

struct ByBinMatrix {
  static constexpr std::uint32_t no_pixel = ~0U;  ///< Marks padding.

  struct Extra {
    float weight = 1, dark = 0;
  };

  std::vector<std::uint32_t> sizes;        ///< {number of bins, lanes for each bin}
  std::vector<std::uint32_t> first_steps;  ///< Each work-group's first step, and then the total.
  std::vector<std::uint32_t> pixels;       ///< As [lane][step] for each work-group.
  std::vector<float> entries;              ///< The pixels' normalizations, as [step][lane].
  std::vector<Extra> extras;  ///< Like `entries`. It is empty if all weights are 1 and there is no dark.
  /// The bin in which each pixel has its largest weight, or the number of bins if it is in none.
  std::vector<std::uint32_t> bin_of_pixel;
  std::vector<double> radial, azimuthal;

  template <class Visit>
  auto with_vectors(Visit visit) {
    return visit(sizes, first_steps, pixels, entries, extras, bin_of_pixel, radial, azimuthal);
  }
};

/// Leaves out the entries of zero weight, and the pixels whose normalization is 0.
ByBinMatrix by_bin_matrix(const Matrix& matrix, const PixelFactors& factors, const Tuning& tuning);

}  // namespace scatterd
