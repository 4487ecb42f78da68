#pragma once

#include "daemon/pipeline/batch_worker.hpp"

namespace scatterd {

/// Takes a small frame through the worker as byte_offset and as bslz4, and compares its pattern and events
/// with the host's sums. Throws DeviceError if they differ. It also makes the driver finish compiling the
/// kernels.
void self_check(const Device& device, const BatchLimits& limits, BatchWorker& worker);

}  // namespace scatterd
