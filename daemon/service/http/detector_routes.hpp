#pragma once

#include "daemon/service/control.hpp"

namespace scatterd {

/// Gives the routes of the page that shows one detector or joined pattern.
using PageRoutes = std::function<std::vector<HttpRoute>(const Beamline::Member&)>;

/// Gives all routes of a daemon that StatsServer does not add itself. With several detectors, those of each
/// detector and joined pattern are below /detectors/NAME/, and the stats at the top cover all.
std::vector<HttpRoute> daemon_routes(const Beamline& beamline, Control& control,
                                     const PageRoutes& page_routes);

}  // namespace scatterd
