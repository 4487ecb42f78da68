// The bodies of the HTTP routes.
#pragma once

#include "daemon/base/log.hpp"
#include "daemon/service/overview.hpp"

namespace scatterd {

std::string stats_json(const Status& status, const std::string& trouble,
                       const std::vector<LoggedProblem>& problems);

/// For several detectors: the same, with each one's own under "detectors".
std::string stats_json(const Overview& overview, const std::string& trouble,
                       const std::vector<LoggedProblem>& problems);

std::string series_json(const SeriesOverview& series);
std::string finished_json(const std::vector<OwnedSeries>& series);
std::string next_file_json(const std::string& file, const SeriesOverview& series);
std::string names_json(const std::vector<std::string>& names);
std::string reloaded_json(const Reloaded& outcome);

inline constexpr const char* metrics_text = "text/plain; version=0.0.4; charset=utf-8";

/// Returns `status` in Prometheus' text format, version 0.0.4.
std::string prometheus_metrics(const Status& status, bool healthy);
/// For several detectors: what each counts has its name as the label `detector`.
std::string prometheus_metrics(const Overview& overview, bool healthy);

}  // namespace scatterd
