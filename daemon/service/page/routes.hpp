#pragma once

#include "daemon/outputs/live/view.hpp"
#include "daemon/service/http/route.hpp"

namespace scatterd {

/// The page, its scripts, and its data under /live/. However many look, the data takes a tenth of a core at
/// most.
std::vector<Route> live_routes(LiveView& view);

}  // namespace scatterd
