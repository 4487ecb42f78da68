#include "daemon/stages/windows/window_weights.hpp"

#include <algorithm>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

WindowWeights weigh_windows(const std::vector<WindowConfig>& windows, const std::vector<double>& radial) {
  const std::size_t bins = radial.size();
  const auto edge = [&](std::size_t bin) {
    const std::size_t inner = std::clamp<std::size_t>(bin, 1, bins - 1);
    const double shift = static_cast<double>(bin) - static_cast<double>(inner) + 0.5;
    return radial[inner - 1] + shift * (radial[inner] - radial[inner - 1]);
  };
  WindowWeights all{.weights = std::vector<double>(windows.size() * bins)};
  for (const WindowConfig& window : windows) {
    double* weights = &all.weights[all.ranges.size() * bins];
    auto& [first, last] = all.ranges.emplace_back();
    double width = 0;
    for (std::uint32_t bin = 0; bins > 1 && bin < bins; ++bin) {
      if (edge(bin + 1) < edge(bin) && edge(bin + 1) < window.range[1] && edge(bin) > window.range[0])
        throw InputError("the window {} needs a rising radial axis", quoted_text(window.name));
      const double overlap = std::min(window.range[1], edge(bin + 1)) - std::max(window.range[0], edge(bin));
      if (overlap <= 1e-3 * std::min(edge(bin + 1) - edge(bin), window.range[1] - window.range[0]))
        continue;  // an overlap this small is rounding error
      if (width == 0) first = bin;
      last = bin + 1;
      width += weights[bin] = overlap;
    }
    if (width == 0) {
      throw InputError("the window {} is outside its radial axis, which has {} bins from {:g} to {:g}",
                       quoted_text(window.name), bins, radial.front(), radial.back());
    }
    all.overlaps.insert(all.overlaps.end(), weights, weights + bins);
    if (!window.subtract_baseline) continue;
    weights[first] -= width / 2;
    weights[last - 1] -= width / 2;
  }
  return all;
}

}  // namespace scatterd
