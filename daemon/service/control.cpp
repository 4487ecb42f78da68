#include "daemon/service/control.hpp"

#include <thread>

#include "daemon/base/files.hpp"
#include "daemon/outputs/nexus/file_name.hpp"
#include "daemon/service/http/report.hpp"
#include "proto/json.hpp"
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
  return try_reload([&] { return engine_.reload(read_config(file_)); });
}

Reloaded Control::replace_config(const std::string& text) {
  return try_reload([&] {
    Reloaded outcome = engine_.reload(parse_config(clean_text(text, "the config"), file_.parent_path()));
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

Status Control::status() const {
  Status status = engine_.status();
  const std::lock_guard lock(error_mutex_);
  status.reload_error = reload_error_;
  return status;
}

void Control::name_next_file(const std::string& body) {
  const std::string file = text_member(parse_json_object(bytes_of(body), "the request"), "file");
  const std::optional<WriteConfig> write = engine_.config()->write;
  if (!write) throw InputError("this daemon writes no files: its config has no `write`");
  try {
    if (file.empty()) throw InputError("it is empty");
    requested_path(std::filesystem::weakly_canonical(write->directory), file, "series");
  } catch (const InputError& error) {
    throw InputError("the file {} cannot be used: {}", quoted_text(file), error.what());
  }
  engine_.name_next_file(file);
  log_info("the next series goes to {}", quoted_text(file));
}

Reply Control::next_file(const Request& request) const {
  NextFile next;
  request.wait_until([&](double seconds) {
    std::this_thread::sleep_for(duration_of(std::min(seconds, 0.005)));
    next = engine_.next_file();
    return next.file.empty() || (next.series && next.series->reason);
  });
  return {200, next_file_json(next), json_text};
}

std::vector<Route> Control::routes() {
  const auto json = [](std::string body) { return Reply{200, std::move(body), json_text}; };
  const auto finished = [this, json](const Request& request) {
    const auto limit = static_cast<std::size_t>(request.number("limit", 100, 10'000));
    return json(listing_thread_.run([&] { return finished_json(engine_.finished(limit)); }));
  };
  const auto name = [this, json](const Request& request) {
    name_next_file(request.body);
    return json(next_file_json(engine_.next_file()));
  };
  const auto clear_name = [this, json](const Request&) {
    engine_.name_next_file("");
    return json(next_file_json(engine_.next_file()));
  };
  return {
      {"GET", "/config", [this, json](const Request&) { return json(engine_.config()->json + '\n'); }},
      {"PUT", "/config",
       [this, json](const Request& request) { return json(reloaded_json(replace_config(request.body))); }},
      {"POST", "/reload", [this, json](const Request&) { return json(reloaded_json(reload())); }},
      {"GET", "/series", finished},
      {"GET", "/next_file", [this](const Request& request) { return next_file(request); }},
      {"PUT", "/next_file", name},
      {"DELETE", "/next_file", clear_name}};
}

}  // namespace scatterd
