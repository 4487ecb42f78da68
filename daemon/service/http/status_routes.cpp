#include "daemon/service/http/status_routes.hpp"

#include "daemon/base/embedded.hpp"
#include "daemon/service/http/report.hpp"
#include "daemon/service/profile_table.hpp"

namespace scatterd {
namespace {

Reply health(const StatusSource& source) {
  const std::string trouble = source.trouble();
  return trouble.empty() ? Reply{200, "ok\n"} : Reply{503, trouble + '\n'};
}

Reply metrics(const StatusSource& source) {
  return {200, prometheus_metrics(source.status(), source.trouble().empty()), metrics_text};
}

Reply stats(const StatusSource& source) {
  return {200, stats_json(source.status(), source.trouble(), recent_problems()), json_text};
}

}  // namespace

std::vector<HttpRoute> status_routes(const StatusSource& source) {
  return {{"GET", "/stats", [&](const Request&) { return stats(source); }},
          {"GET", "/profile",
           [&](const Request&) {
             return Reply{200, profile_table(source.status().profile)};
           }},
          {"GET", "/metrics", [&](const Request&) { return metrics(source); }},
          {"GET", "/healthz", [&](const Request&) { return health(source); }},
          {"GET", "/openapi.json", [](const Request&) {
             return Reply{200, std::string(embedded("proto/openapi.json")), json_text};
           }}};
}

}  // namespace scatterd
