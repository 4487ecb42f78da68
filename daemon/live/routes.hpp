#pragma once

#include "daemon/live/view.hpp"
#include "daemon/stats/route.hpp"

namespace scatterd {

/// The page, its scripts, and its data under /live/. However many look, the data takes a tenth of a core at
/// most.
std::vector<Route> live_routes(LiveView& view);

}  // namespace scatterd
