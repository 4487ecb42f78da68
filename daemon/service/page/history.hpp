#pragma once

#include "daemon/outputs/live/series_list.hpp"
#include "daemon/service/page/throttle.hpp"

namespace scatterd {

/// Gives the routes of the page, its scripts, and its data under /history/, which is read from the files of
/// the listed series. `is_live` says that a daemon serves them, with /stats and /live/ beside them.
std::vector<HttpRoute> page_routes(const SeriesList& list, const std::shared_ptr<Throttle>& throttle,
                                   bool is_live);

}  // namespace scatterd
