// The bodies of the HTTP routes.
#pragma once

#include "daemon/base/log.hpp"
#include "scatterd/status.hpp"

namespace scatterd {

std::string stats_json(const Status& status, const std::string& trouble,
                       const std::vector<LoggedProblem>& problems);

std::string series_json(const SeriesStatus& series);
std::string finished_json(const std::vector<SeriesStatus>& series);
std::string next_file_json(const NextFile& next);
std::string reloaded_json(const Reloaded& outcome);

/// Returns `status` in Prometheus' text format, version 0.0.4.
std::string prometheus_metrics(const Status& status, bool healthy);

}  // namespace scatterd
