#pragma once

#include "daemon/results/status.hpp"
#include "daemon/stats/route.hpp"

namespace scatterd {

/// The routes that say how the daemon fares.
std::vector<Route> status_routes(const StatusSource& source);

}  // namespace scatterd
