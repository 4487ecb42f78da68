#pragma once

#include <functional>
#include <list>

#include "daemon/pipeline/series_planner.hpp"

namespace scatterd {

/// Keeps the planner of the current revision, and has the open series follow the next one. Any thread may use
/// it.
class Reloader {
 public:
  /// Throws InputError.
  Reloader(const Config& config, std::vector<const Device*> devices, Profile& profile,
           PatternArrays sink_arrays, double device_share);

  std::shared_ptr<Planner> current() const;

  /// Makes the planner for a series that opens now. Later reloads update it for as long as it lives.
  std::shared_ptr<SeriesPlanner> begin(const StartMessage& start);

  /// Prepares `config` on the caller's thread, calls `before_switch`, and then switches. Throws InputError,
  /// having changed nothing.
  Reloaded reload(Config config, const std::function<void(const Config&)>& before_switch);

 private:
  void prepare(const std::shared_ptr<Planner>& next, Reloaded& outcome) const;

  const std::vector<const Device*> devices_;
  Profile& profile_;
  std::mutex reloading_;
  mutable std::mutex mutex_;  ///< Guards what follows, and is never held for long.
  std::shared_ptr<Planner> current_;
  std::list<std::pair<std::string, std::weak_ptr<SeriesPlanner>>> open_series_;
  std::shared_ptr<const DetectorInfo> latest_detector_;
};

}  // namespace scatterd
