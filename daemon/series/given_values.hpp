// The values that senders give with frames, and their order in each series.
#pragma once

#include <span>

#include "scatterd/config.hpp"
#include "scatterd/series.hpp"

namespace scatterd {

using ValueNames = std::vector<std::string>;

/// Chooses which of the values `offered` with its first frame a series keeps beside those of its config. It
/// warns of those that it cannot keep.
ValueNames further_values_for(const Series& series, std::span<const std::string> offered);

/// Puts values that have the names `from` into the order of the series' names `to`. It warns of a number
/// that has no place there.
std::vector<double> rearranged(std::span<const double> values, std::span<const std::string> from,
                               std::span<const std::string> to, const std::string& series);

}  // namespace scatterd
