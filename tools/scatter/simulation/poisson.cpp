#include "tools/scatter/simulation/poisson.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace scatterd {
namespace {

constexpr float lowest_mean = 1e-9F;
constexpr float highest_mean = 1e5F;
constexpr float levels_per_e = 512;
constexpr std::uint16_t no_table = std::numeric_limits<std::uint16_t>::max();

std::size_t level_of(float mean) {
  return std::lround(levels_per_e * std::log(std::clamp(mean, lowest_mean, highest_mean) / lowest_mean));
}

double mean_of(std::size_t level) {
  return lowest_mean * std::exp(static_cast<double>(level) / levels_per_e);
}

}  // namespace

PoissonField::PoissonField(const std::vector<float>& means) {
  std::vector<std::uint16_t> table_of_level(level_of(highest_mean) + 1, no_table);
  table_at_.reserve(means.size());
  for (const float mean : means) {
    const std::size_t level = level_of(std::isnan(mean) ? 0 : mean);
    if (table_of_level[level] == no_table) {
      table_of_level[level] = static_cast<std::uint16_t>(tables_.size());
      tables_.push_back(table_for(mean_of(level)));
    }
    table_at_.push_back(table_of_level[level]);
  }
}

PoissonField PoissonField::of_every_mean() {
  std::vector<float> means(level_of(highest_mean) + 1);
  for (std::size_t level = 0; level < means.size(); ++level)
    means[level] = static_cast<float>(mean_of(level));
  return PoissonField(means);
}

std::size_t PoissonField::place_of(float mean) {
  return level_of(mean);
}

PoissonField::Table PoissonField::table_for(double mean) {
  constexpr std::uint32_t all = std::numeric_limits<std::uint32_t>::max();
  const double reach = 7 * std::sqrt(mean) + 10;
  Table table{.lowest = static_cast<std::uint32_t>(std::max(0.0, mean - reach))};
  int sign = 0;
  double chance = std::exp(table.lowest * std::log(mean) - mean - lgamma_r(table.lowest + 1.0, &sign));
  double sum = 0;
  for (std::uint32_t count = table.lowest; count < mean + reach; chance *= mean / ++count) {
    sum += chance;
    table.cumulative.push_back(static_cast<std::uint32_t>(std::min(sum, 1.0) * all));
  }
  table.cumulative.back() = all;
  for (std::uint32_t top = 0; top < table.guide.size(); ++top) {
    table.guide.at(top) = static_cast<std::uint16_t>(std::ranges::lower_bound(table.cumulative, top << 24) -
                                                     table.cumulative.begin());
  }
  return table;
}

}  // namespace scatterd
