#pragma once

#include "daemon/stages/tomography/projections.hpp"

namespace scatterd {

/// Gives the place of the rotation axis in samples, from a sinogram of the projections' shape. The sample may
/// be brighter or darker than the air. It is the middle sample, as in `iradon`, while the angles are too few.
double find_rotation_axis(const Projections& projections, std::span<const double> sinogram);

}  // namespace scatterd
