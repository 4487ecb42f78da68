// The matrix bin by bin, as kernels/integrate/csr_by_bin.cl reads it.
#pragma once

#include "daemon/base/opencl/tuning.hpp"
#include "daemon/calibration/geometry/matrix.hpp"

namespace scatterd {

/// What a matrix is laid out with. `dark` may be empty.
struct PixelFactors {
  Shape shape;
  const std::vector<float>& normalization;
  const std::vector<float>& dark;
};

struct ByBinMatrix {
  struct Entry {
    std::uint32_t pixel = 0;
    float weight = 0, normalization = 1, dark = 0;
  };

  std::vector<std::uint32_t> sizes;        ///< The bins, and the lanes that share one.
  std::vector<std::uint32_t> first_steps;  ///< One more than work-groups.
  std::vector<Entry> entries;
  std::vector<std::uint32_t> bin_of_pixel;  ///< That with its largest share; one past the last for none.
  std::vector<double> radial, azimuthal;

  template <class Visit>
  auto with_vectors(Visit visit) {
    return visit(sizes, first_steps, entries, bin_of_pixel, radial, azimuthal);
  }
};

/// Leaves out the entries of no weight, and the pixels whose normalization is 0.
ByBinMatrix by_bin_matrix(const Matrix& matrix, const PixelFactors& factors, const Tuning& tuning);

}  // namespace scatterd
