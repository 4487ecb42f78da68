#pragma once

#include "daemon/outputs/live/view.hpp"
#include "daemon/service/http/route.hpp"

namespace scatterd {

/// Gives the routes of a daemon's page: its scripts, its data from memory under /live/, and that from result
/// files under /history/.
std::vector<HttpRoute> live_routes(LiveView& view);

}  // namespace scatterd
