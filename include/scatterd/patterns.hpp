// The arrays that an integration gives for each frame.
#pragma once

#include <algorithm>
#include <bitset>

#include "config.hpp"

namespace scatterd {

struct PatternArray {
  std::string_view published, stored, long_name;
  bool needs_errors;
  int monitor_power;  ///< The array is proportional to this power of the monitor.
};

/// The arrays are listed in the order in which they lie in memory. Only an integration that
/// `needs_statistics` has the last two.
inline constexpr std::array<PatternArray, 8> pattern_arrays{{
    {"intensity", "I", "intensity", false, -1},
    {"sigma", "I_errors", "estimated intensity error", true, -1},
    {"sum_signal", "sum_signal", "sum of the signal", false, 0},
    {"sum_variance", "sum_variance", "sum of the variance", true, 0},
    {"sum_normalization", "sum_normalization", "sum of the normalization", false, 1},
    {"count", "count", "number of contributing pixels", false, 0},
    {"std", "std", "standard deviation of a pixel's intensity", true, -1},
    {"sum_normalization2", "sum_normalization2", "sum of the squared normalization", true, 2},
}};
inline constexpr std::size_t usual_arrays = 6;

/// Some of the arrays, with a bit for each index of `pattern_arrays`.
using PatternArrays = std::bitset<pattern_arrays.size()>;
inline constexpr PatternArrays all_pattern_arrays = ~0ULL;

/// Throws std::out_of_range if there is no array that is published under one of these names.
PatternArrays arrays_named(std::initializer_list<std::string_view> names);

/// Says whether an integration needs more than weighted sums, and so the slower kernel that walks each bin.
bool needs_statistics(const IntegrationConfig& config);

inline std::size_t arrays_of(const IntegrationConfig& config) {
  return needs_statistics(config) ? pattern_arrays.size() : usual_arrays;
}

/// The indices of the arrays that `output` takes, ascending.
std::vector<std::size_t> arrays_taken(const IntegrationConfig& config, const OutputConfig& output);

struct PatternAxes {
  IntegrationConfig config;
  std::vector<double> radial;
  std::vector<double> azimuthal;  ///< Empty for a curve.

  std::size_t bins() const { return radial.size() * std::max<std::size_t>(1, azimuthal.size()); }
  std::vector<std::uint64_t> shape() const;
  std::string unit() const { return config.regions.empty() ? config.binning.unit : "label"; }
  AxisLabel label() const { return config.regions.empty() ? label_of(unit()) : AxisLabel{"region", ""}; }
};

}  // namespace scatterd
