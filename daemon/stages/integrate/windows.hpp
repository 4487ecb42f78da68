#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// What kernels/integrate/windows.cl sums a curve with.
struct WindowWeights {
  std::vector<std::array<std::uint32_t, 2>> ranges;  ///< Of the bins that each window touches.
  std::vector<double> weights;                       ///< [window][bin]
};

/// A bin reaches half way to its neighbours. Throws InputError for a window that touches none.
WindowWeights weigh_windows(const std::vector<WindowConfig>& windows, const std::vector<double>& radial);

}  // namespace scatterd
