#pragma once

#include "scatterd/status.hpp"

namespace scatterd {

/// `status` in Prometheus' text format, version 0.0.4.
std::string prometheus_metrics(const Status& status, bool healthy);

}  // namespace scatterd
