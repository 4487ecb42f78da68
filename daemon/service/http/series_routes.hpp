#pragma once

#include "daemon/base/job_thread.hpp"
#include "daemon/service/http/route.hpp"
#include "daemon/service/overview.hpp"

namespace scatterd {

/// Gives the routes for the series of these detectors and joined patterns, and for the name of their next
/// file. Long lists are made on the `listing_thread`.
std::vector<HttpRoute> series_routes(const std::vector<Beamline::Member>& members, JobThread& listing_thread);

}  // namespace scatterd
