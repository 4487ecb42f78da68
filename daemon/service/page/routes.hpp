#pragma once

#include "daemon/outputs/live/view.hpp"
#include "daemon/service/http/route.hpp"

namespace scatterd {

/// Gives the routes of the page, its scripts, and its data under /live/. However many browsers are open,
/// serving the data takes at most a tenth of a core.
std::vector<Route> live_routes(LiveView& view);

}  // namespace scatterd
