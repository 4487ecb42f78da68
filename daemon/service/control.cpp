#include "daemon/service/control.hpp"

#include "daemon/base/files.hpp"
#include "daemon/service/http/report.hpp"
#include "daemon/service/http/series_routes.hpp"
#include "daemon/service/overview.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

Reloaded Control::try_reload(const std::function<Reloaded()>& change) {
  const std::lock_guard one_at_a_time(reload_mutex_);
  if (closed_) throw InputError("the daemon is stopping");
  const auto record = [&](std::string_view error) {
    const std::lock_guard lock(error_mutex_);
    reload_error_ = error;
  };
  try {
    Reloaded outcome = reload_thread_.run(change);
    record("");
    for (const std::string& warning : outcome.warnings) log_warning("reload: {}", warning);
    log_info("reloaded: {} revision {}", outcome.changed ? "now on" : "nothing has changed since",
             outcome.revision);
    return outcome;
  } catch (const std::exception& error) {
    record(error.what());
    log_error("the reload is refused, and the former config stays: {}", error.what());
    throw InputError("{}", error.what());
  }
}

Reloaded Control::reload() {
  return try_reload([&] { return beamline_.reload(read_config(file_)); });
}

Reloaded Control::replace_config(const std::string& text) {
  return try_reload([&] {
    Reloaded outcome = beamline_.reload(parse_config(clean_text(text, "the config"), file_.parent_path()));
    try {
      replace_file(file_, bytes_of(text));
    } catch (const std::exception& error) {
      outcome.warnings.push_back(
          fmt::format("it is not saved, so it lasts until the next reload or restart: {}", error.what()));
    }
    return outcome;
  });
}

void Control::close() {
  const std::lock_guard lock(reload_mutex_);
  closed_ = true;
}

std::string Control::reload_error() const {
  const std::lock_guard lock(error_mutex_);
  return reload_error_;
}

Status Control::status() const {
  Status status = Overview(beamline_).all;
  status.reload_error = reload_error();
  return status;
}

std::string Control::trouble() const {
  for (const auto& [name, source, is_joined] : beamline_.members()) {
    if (std::string trouble = source->trouble(); !trouble.empty())
      return name.empty() ? trouble : fmt::format("{}: {}", name, trouble);
  }
  return "";
}

std::optional<SeriesStatus> Control::series(const std::string& name, double wait_s) const {
  return SeriesOverview(beamline_.members(),
                        [&](const SeriesSource& source) { return source.series(name, wait_s); })
      .all;
}

HttpRoute Control::reload_route() {
  return {"POST", "/reload", [this](const Request&) {
            return Reply{200, reloaded_json(reload()), json_text};
          }};
}

std::vector<HttpRoute> Control::routes() {
  std::vector<HttpRoute> routes = series_routes(beamline_.members(), listing_thread_);
  routes.push_back({"GET", "/config", [this](const Request&) {
                      return Reply{200, beamline_.config()->json + '\n', json_text};
                    }});
  routes.push_back({"PUT", "/config", [this](const Request& request) {
                      return Reply{200, reloaded_json(replace_config(request.body)), json_text};
                    }});
  routes.push_back(reload_route());
  return routes;
}

std::vector<HttpRoute> Control::routes_of(SeriesSource& member) {
  std::vector<HttpRoute> routes = series_routes({{"", &member, false}}, listing_thread_);
  routes.push_back({"GET", "/config", [&member](const Request&) {
                      return Reply{200, member.config()->json + '\n', json_text};
                    }});
  routes.push_back(reload_route());
  return routes;
}

}  // namespace scatterd
