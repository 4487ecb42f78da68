#pragma once

#include <mutex>

#include "daemon/base/job_thread.hpp"
#include "daemon/service/http/route.hpp"
#include "scatterd/engine.hpp"

namespace scatterd {

/// What operators and scripts can do to a running engine. Its status is the engine's, with the error of the
/// last reload. Any thread may use it.
class Control final : public StatusSource {
 public:
  /// `file` is the path of the engine's config.
  Control(Engine& engine, std::filesystem::path file) : engine_(engine), file_(std::move(file)) {}

  /// These log their outcome. They throw InputError if they are refused, and then nothing has changed.
  Reloaded reload();
  Reloaded replace_config(const std::string& text);  ///< It also rewrites the file, if it can.

  /// Waits for a reload that is under way, and refuses any later one.
  void close();

  std::vector<Route> routes();

  Status status() const override;
  std::string trouble() const override { return engine_.trouble(); }
  std::optional<SeriesStatus> series(const std::string& name, double wait_s) const override {
    return engine_.series(name, wait_s);
  }

 private:
  Reloaded try_reload(const std::function<Reloaded()>& change);
  void name_next_file(const std::string& body);
  Reply next_file(const Request& request) const;

  Engine& engine_;
  const std::filesystem::path file_;
  std::mutex reload_mutex_;
  bool closed_ = false;
  mutable std::mutex error_mutex_;
  std::string reload_error_;
  JobThread reload_thread_, listing_thread_;
};

}  // namespace scatterd
