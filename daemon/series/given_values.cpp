#include "daemon/series/given_values.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/config/rules.hpp"
#include "proto/text.hpp"

namespace scatterd {

ValueNames further_values_for(const Series& series, std::span<const std::string> offered) {
  constexpr std::size_t most_further = 64;
  const Config& config = *series.config;
  ValueNames further;
  for (const std::string& name : offered) {
    if (std::ranges::count(config.values, name) > 0) continue;
    std::string cause = why_no_further_value(config, name);
    if (further.size() == most_further)
      cause = fmt::format("only {} are kept that the config does not name", most_further);
    if (cause.empty()) {
      further.push_back(name);
    } else {
      log_warning("series {}: the value {} is not kept: {}", quoted_text(series.name), quoted_text(name),
                  cause);
    }
  }
  return further;
}

std::vector<double> rearranged(std::span<const double> values, std::span<const std::string> from,
                               std::span<const std::string> to, const std::string& series) {
  std::vector<double> ordered(values.empty() ? 0 : to.size(), no_value);
  for (std::size_t i = 0; i < std::min(values.size(), from.size()); ++i) {
    if (std::isnan(values[i])) continue;
    if (const auto place = std::ranges::find(to, from[i]); place != to.end()) {
      ordered[place - to.begin()] = values[i];
    } else {
      log_warning(
          "series {}: the value {} is not kept: the config's \"values\" lacks it, and the first frame did "
          "not bring it",
          quoted_text(series), quoted_text(from[i]));
    }
  }
  return ordered;
}

}  // namespace scatterd
