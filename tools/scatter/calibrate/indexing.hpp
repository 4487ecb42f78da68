// The third step: which ring is which line of the calibrant.
#pragma once

#include "tools/scatter/calibrate/calibrant.hpp"
#include "tools/scatter/calibrate/rings.hpp"

namespace scatterd::calibrate {

/// Gives the few poses under which the lines explain the rings best, the best first. They differ in which
/// line is which ring.
std::vector<Pose> index_rings(const RingSet& set, const std::vector<Line>& lines);

}  // namespace scatterd::calibrate
