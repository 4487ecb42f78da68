#pragma once

#include "daemon/base/job_thread.hpp"
#include "daemon/service/http/route.hpp"
#include "daemon/service/overview.hpp"

namespace scatterd {

/// Answers GET /series/NAME. `find` may wait for so many seconds.
Reply series_reply(const Request& request,
                   const std::function<SeriesOverview(const std::string& name, double seconds)>& find);

/// Gives the routes for the series of these detectors and joined patterns, and for the name of their next
/// file. Long lists are made on the `listing_thread`.
std::vector<Route> series_routes(const std::vector<Beamline::Member>& members, JobThread& listing_thread);

}  // namespace scatterd
