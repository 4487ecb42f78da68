#pragma once

#include <vector>

#include "daemon/service/http/route.hpp"

namespace scatterd {

/// Gives the routes of the page itself: its HTML, its style, its scripts and the plotting library.
std::vector<HttpRoute> source_routes();

}  // namespace scatterd
