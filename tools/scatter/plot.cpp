#include "tools/scatter/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace scatterd {
namespace {

constexpr std::size_t label_width = 10;
constexpr double no_point = -std::numeric_limits<double>::infinity();

std::vector<double> column_heights(std::span<const float> y, std::size_t columns, bool logarithmic) {
  std::vector<double> heights(columns, no_point);
  for (std::size_t column = 0; column < columns; ++column) {
    const std::size_t first = column * y.size() / columns;
    const std::size_t last = std::max(first + 1, (column + 1) * y.size() / columns);
    for (const double value : y.subspan(first, last - first)) {
      const double height = logarithmic ? std::log10(value) : value;
      if (std::isfinite(height)) heights[column] = std::max(heights[column], height);
    }
  }
  return heights;
}

/// The character for a cell that is filled from below to this fraction.
char cell(double fill) {
  if (fill >= 0.67) return '#';
  if (fill >= 0.33) return ':';
  return fill >= 0 ? '.' : ' ';
}

}  // namespace

std::string plot_curve(std::span<const double> x, std::span<const float> y, const PlotOptions& options) {
  const std::size_t columns = std::max<std::size_t>(options.columns, 40) - label_width - 3;
  if (y.empty()) return "(nothing to plot)\n";
  const std::vector<double> heights = column_heights(y, columns, options.logarithmic);
  const double high = std::ranges::max(heights);
  if (high == no_point) return "(nothing to plot)\n";
  double low = options.logarithmic ? high : 0;
  for (const double height : heights) low = height == no_point ? low : std::min(low, height);
  const double step = (high > low ? high - low : 1) / static_cast<double>(options.rows);

  std::string text;
  for (std::size_t row = options.rows; row-- > 0;) {
    const double floor = low + step * static_cast<double>(row);
    const double level = row == 0 ? floor : floor + step;
    const bool labelled = row == 0 || row + 1 == options.rows;
    const std::string label = fmt::format("{:.4g}", options.logarithmic ? std::pow(10, level) : level);
    std::string line = fmt::format("{:>{}} |", labelled ? label : "", label_width);
    for (const double height : heights) line += cell((height - floor) / step);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  text += fmt::format("{:{}} +{:-<{}}\n", "", label_width, "", columns);
  return text + fmt::format("{:{}}  {:<10.4g}{:^{}}{:>10.4g}\n", "", label_width, x.front(), options.unit,
                            columns - 20, x.back());
}

}  // namespace scatterd
