// The first step: points on bright, narrow curves, with no idea yet of where the beam is.
#pragma once

#include "tools/scatter/calibrate/exposure.hpp"

namespace scatterd::calibrate {

struct RidgePoint {
  Vec position;
  Vec direction;  ///< Along the curve, of length 1.
};

/// Looks at the frame binned by `binning`, which finds the curves that are up to about five bins wide.
std::vector<RidgePoint> find_ridges(const Exposure& exposure, std::uint32_t binning);

}  // namespace scatterd::calibrate
