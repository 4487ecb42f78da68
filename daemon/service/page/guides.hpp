#pragma once

#include "proto/json.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// The page gets at most so many bins of a curve, and otherwise every second, every third, and so on.
inline constexpr std::size_t most_curve_bins = 16384;

/// Gives what the page needs to draw fits and lines on a curve: `q` in 1/Å for each bin that it shows, and
/// `phases`, with the cell and the strongest lines of each. A phase whose crystal is not loaded has only its
/// name. On an axis from which q does not follow, both lists are empty.
Json guides_of(std::vector<double> radial, const std::string& unit, std::optional<double> wavelength,
               const std::vector<PhaseConfig>& phases);

}  // namespace scatterd
