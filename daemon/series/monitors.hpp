// Applies monitors on the host, to columns that the device has computed already.
#pragma once

#include "scatterd/sink.hpp"

namespace scatterd {

/// Makes a frame's cells what they would be with `factor` times the monitor that they were computed with. NaN
/// blanks them.
void scale_by_monitor(const std::vector<GroupResults>& groups, std::size_t row, double factor);

/// Applies a done frame's monitor to cells that were computed with a monitor of 1. A bad one is flagged and
/// counted.
void apply_monitor(const SeriesResults& results, ReducedFrame& result);

}  // namespace scatterd
