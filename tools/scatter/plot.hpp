#pragma once

#include <span>
#include <string>

namespace scatterd {

struct PlotOptions {
  std::size_t columns = 80, rows = 16;
  bool logarithmic = false;
  std::string unit;  ///< The unit of x.
};

/// A curve as lines of plain text, each ending in a newline. A column shows the highest of its points, so
/// that no peak is lost; points that are not finite are left out. `x` and `y` must have the same size.
std::string plot_curve(std::span<const double> x, std::span<const float> y, const PlotOptions& options);

}  // namespace scatterd
