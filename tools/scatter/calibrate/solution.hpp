// Runs the steps, and decides whether their result can be trusted.
#pragma once

#include "tools/scatter/calibrate/refinement.hpp"

namespace scatterd::calibrate {

/// Lengths are in pixels, and angles in radians.
struct Solution {
  Pose pose;
  std::vector<Sighting> sightings;
  std::size_t rings = 0;
  double residual = 0;
  Vec centre_error;
  double distance_error = 0, tilt_error = 0;
  double stretch = 1, stretch_error = 0;  ///< The wavelength that would fit best, over the given one.
};

/// Throws InputError, with the reason, if no geometry is sure.
Solution solve(const Exposure& exposure, const Calibrant& calibrant);

}  // namespace scatterd::calibrate
