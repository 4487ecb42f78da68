#include "daemon/service/http/detector_routes.hpp"

#include <algorithm>

#include "daemon/service/http/report.hpp"
#include "daemon/service/http/status_routes.hpp"

namespace scatterd {
namespace {

void append(std::vector<HttpRoute>& routes, std::vector<HttpRoute> more) {
  std::ranges::move(more, std::back_inserter(routes));
}

/// The page's links are relative, so its address must end with a slash. `place` needs no escaping, since a
/// detector's name has only letters, digits, _ and -.
HttpRoute forward(std::string path, const std::string& place) {
  const std::string page = fmt::format(
      "<!doctype html>\n<title>scatterd</title>\n<meta http-equiv=\"refresh\" content=\"0; url={0}\">\n"
      "<a href=\"{0}\">{0}</a>\n",
      place);
  return {"GET", std::move(path), [page](const Request&) {
            return Reply{200, page, "text/html; charset=utf-8"};
          }};
}

HttpRoute mounted(const std::string& prefix, HttpRoute route) {
  route.path.insert(0, prefix);
  route.answer = [length = prefix.size(), answer = std::move(route.answer)](const Request& request) {
    Request inner = request;
    inner.path.erase(0, length);
    return answer(inner);
  };
  return route;
}

/// A reload is the whole daemon's, so each member's stats have its error.
HttpRoute own_stats(const SeriesSource& source, const Control& control) {
  return {"GET", "/stats", [&](const Request&) {
            Status status = source.status();
            status.reload_error = control.reload_error();
            return Reply{200, stats_json(status, source.trouble(), recent_problems()), json_text};
          }};
}

std::vector<HttpRoute> overview_routes(const Beamline& beamline, const Control& control) {
  const auto overview = [&] {
    Overview now(beamline);
    now.all.reload_error = control.reload_error();
    return now;
  };
  return {{"GET", "/stats",
           [&control, overview](const Request&) {
             return Reply{200, stats_json(overview(), control.trouble(), recent_problems()), json_text};
           }},
          {"GET", "/metrics", [&control, overview](const Request&) {
             return Reply{200, prometheus_metrics(overview(), control.trouble().empty()), metrics_text};
           }}};
}

}  // namespace

// Of routes with one path, the first counts.
std::vector<HttpRoute> daemon_routes(const Beamline& beamline, Control& control,
                                     const PageRoutes& page_routes) {
  std::vector<std::string> names;
  for (const Beamline::Member& member : beamline.members()) {
    if (beamline.has_several()) names.push_back(member.name);
  }
  const HttpRoute list{"GET", "/detectors", [names](const Request&) {
                         return Reply{200, names_json(names), json_text};
                       }};
  std::vector<HttpRoute> routes = control.routes();
  routes.push_back(list);
  if (!beamline.has_several()) {
    append(routes, page_routes(beamline.members().front()));
    return routes;
  }
  append(routes, overview_routes(beamline, control));
  routes.push_back(forward("/", "detectors/" + names.front() + "/"));
  for (const Beamline::Member& member : beamline.members()) {
    const std::string prefix = "/detectors/" + member.name;
    std::vector<HttpRoute> own{list, own_stats(*member.source, control)};
    append(own, control.routes_of(*member.source));
    append(own, status_routes(*member.source));
    append(own, page_routes(member));
    for (HttpRoute& route : own) routes.push_back(mounted(prefix, std::move(route)));
    routes.push_back(forward(prefix, member.name + "/"));
  }
  return routes;
}

}  // namespace scatterd
