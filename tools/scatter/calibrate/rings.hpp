// The second step: ridge points sorted into nested rings, with no idea yet of the calibrant.
#pragma once

#include "tools/scatter/calibrate/ridges.hpp"

namespace scatterd::calibrate {

struct Ring {
  double radius = 0;
  std::vector<Vec> points;
};

struct RingSet {
  Conics conics;
  std::vector<Ring> rings;  ///< The innermost first.
  double blur = 1;          ///< The size of the bins in which the points were found, in pixels.
};

RingSet find_rings(const std::vector<RidgePoint>& points, double blur);

/// Writes how far each point lies from its ring, and gives the rest of `out`. A ring whose radius is NaN
/// takes the mean of its points.
std::span<double> write_offsets(const Conics& conics, std::span<const Vec> points, double radius,
                                double tolerance, std::span<double> out);

}  // namespace scatterd::calibrate
