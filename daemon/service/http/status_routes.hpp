#pragma once

#include "daemon/service/http/route.hpp"
#include "scatterd/status.hpp"

namespace scatterd {

/// Returns the routes that report the daemon's status.
std::vector<HttpRoute> status_routes(const StatusSource& source);

}  // namespace scatterd
