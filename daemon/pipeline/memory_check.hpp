#pragma once

#include "daemon/pipeline/batch_limits.hpp"
#include "daemon/pipeline/plan.hpp"

namespace scatterd {

/// Throws InputError, saying what to lower, if the plan and full batches of 32-bit frames would not fit the
/// device's memory.
void check_fit(const Plan& plan, const BatchLimits& limits, const DeviceInfo& device);

}  // namespace scatterd
