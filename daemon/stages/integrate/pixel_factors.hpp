#pragma once

#include "daemon/stages/integrate/csr_by_bin.hpp"
#include "daemon/stages/plan_inputs.hpp"

namespace scatterd {

/// Gives the normalization and the dark of a plan. They last as long as `inputs`.
inline PixelFactors pixel_factors(PlanInputs& inputs) {
  static const std::vector<float> no_dark;
  const CorrectionImage* dark = inputs.calibration.image("dark");
  return {inputs.shape, inputs.prepare_corrections(), dark != nullptr ? dark->image.values : no_dark};
}

}  // namespace scatterd
