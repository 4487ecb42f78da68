#include "scatterd/patterns.hpp"

namespace scatterd {
namespace {

bool names(const OutputConfig& output, std::size_t index) {
  return std::ranges::count(output.arrays, pattern_arrays.at(index).published) > 0;
}

}  // namespace

PatternArrays arrays_named(std::initializer_list<std::string_view> names) {
  PatternArrays arrays;
  for (const std::string_view name : names)
    arrays.set(std::ranges::find(pattern_arrays, name, &PatternArray::published) - pattern_arrays.begin());
  return arrays;
}

bool needs_statistics(const IntegrationConfig& config) {
  for (std::size_t i = usual_arrays; i < pattern_arrays.size(); ++i) {
    if (names(config.write, i) || names(config.publish, i)) return true;
  }
  return config.sigma_clip || config.median ||
         (config.errors != ErrorModel::none && config.errors != ErrorModel::poisson);
}

std::vector<std::size_t> arrays_taken(const IntegrationConfig& config, const OutputConfig& output) {
  std::vector<std::size_t> taken;
  for (std::size_t i = 0; i < arrays_of(config) && output.every > 0; ++i) {
    if (output.arrays.empty() || names(output, i)) taken.push_back(i);
  }
  return taken;
}

std::vector<std::uint64_t> PatternAxes::shape() const {
  if (azimuthal.empty()) return {radial.size()};
  return {azimuthal.size(), radial.size()};
}

}  // namespace scatterd
