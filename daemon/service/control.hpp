#pragma once

#include <mutex>

#include "daemon/base/job_thread.hpp"
#include "daemon/series/beamline.hpp"
#include "daemon/service/http/route.hpp"

namespace scatterd {

/// What operators and scripts can do to a running daemon. Its status is that of all detectors together, with
/// the error of the last reload. Any thread may use it.
class Control final : public StatusSource {
 public:
  /// `file` is the path of the config.
  Control(Beamline& beamline, std::filesystem::path file) : beamline_(beamline), file_(std::move(file)) {}

  /// These log their outcome. They throw InputError if they are refused, and then nothing has changed.
  Reloaded reload();
  Reloaded replace_config(const std::string& text);  ///< It also rewrites the file, if it can.

  /// Waits for a reload that is under way, and refuses any later one.
  void close();

  /// Gives the routes for the daemon's config and for the series of all its detectors.
  std::vector<HttpRoute> routes();
  /// Gives those for one of several detectors or joined patterns.
  std::vector<HttpRoute> routes_of(SeriesSource& member);

  Status status() const override;
  std::string trouble() const override;
  std::optional<SeriesStatus> series(const std::string& name, double wait_s) const override;

  /// Says why the latest reload was refused, or is empty.
  std::string reload_error() const;

 private:
  Reloaded try_reload(const std::function<Reloaded()>& change);
  HttpRoute reload_route();

  Beamline& beamline_;
  const std::filesystem::path file_;
  std::mutex reload_mutex_;
  bool closed_ = false;
  mutable std::mutex error_mutex_;
  std::string reload_error_;
  JobThread reload_thread_, listing_thread_;
};

}  // namespace scatterd
