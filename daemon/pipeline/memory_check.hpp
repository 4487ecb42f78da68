#pragma once

#include "daemon/pipeline/batch_limits.hpp"
#include "daemon/pipeline/plan.hpp"

namespace scatterd {

/// Sets the plan's `batch_frames` to the most that the config allows and the memory holds. Throws InputError,
/// saying what to lower, if the device has no room for batches of a single frame.
void fit_batches(Plan& plan, const BatchLimits& limits, const DeviceInfo& device);

}  // namespace scatterd
