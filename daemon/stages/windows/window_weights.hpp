#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// The weights with which kernels/windows/windows.cl sums the bins of a curve.
struct WindowWeights {
  std::vector<std::array<std::uint32_t, 2>> ranges;  ///< The bins [first, last) of each window.
  std::vector<double> overlaps;  ///< The width that each bin shares with each window, as [window][bin].
  std::vector<double> weights;   ///< The same, with the baseline taken off.
};

/// Bin edges lie half way between the centres in `radial`. Throws InputError if a window overlaps no bin.
WindowWeights weigh_windows(const std::vector<WindowConfig>& windows, const std::vector<double>& radial);

}  // namespace scatterd
