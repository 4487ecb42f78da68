#pragma once

#include "daemon/service/http/route.hpp"
#include "scatterd/status.hpp"

namespace scatterd {

/// The routes that say how the daemon fares.
std::vector<Route> status_routes(const StatusSource& source);

}  // namespace scatterd
