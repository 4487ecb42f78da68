#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// The weights with which the bins of a curve are summed.
struct WindowWeights {
  std::vector<std::array<std::uint32_t, 2>> ranges;  ///< The bins [first, last) of each window.
  std::vector<double> overlaps;  ///< The width that each bin shares with each window, as [window][bin].
  std::vector<double> weights;   ///< The same, less the baseline of a curve with no empty bin.
};

/// Bin edges lie half way between the centres in `radial`. Throws InputError if a window overlaps no bin, or
/// one where the axis falls.
WindowWeights weigh_windows(const std::vector<WindowConfig>& windows, const std::vector<double>& radial);

}  // namespace scatterd
