#pragma once

#include "daemon/pipeline/budget.hpp"
#include "daemon/pipeline/plan.hpp"

namespace scatterd {

/// Throws InputError, saying what to lower, if the plan and full batches of 32-bit frames would not fit the
/// device's memory.
void check_fit(const Plan& plan, const Budget& budget, const DeviceInfo& device, const Tuning& tuning);

}  // namespace scatterd
