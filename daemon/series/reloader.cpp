#include "daemon/series/reloader.hpp"

#include <fmt/format.h>

#include "daemon/config/changes.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

Reloader::Reloader(const Config& config, std::vector<const Device*> devices, Profile& profile,
                   PatternArrays sink_arrays, double device_share)
    : devices_(std::move(devices)),
      profile_(profile),
      current_(std::make_shared<Planner>(config, devices_, profile, nullptr, sink_arrays, device_share)) {}

std::shared_ptr<Planner> Reloader::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

std::shared_ptr<SeriesPlanner> Reloader::begin(const StartMessage& start) {
  const auto kept = start.detector ? std::make_shared<const DetectorInfo>(*start.detector) : nullptr;
  const std::lock_guard lock(mutex_);
  if (kept) latest_detector_ = kept;
  std::erase_if(open_series_, [](const auto& planner) { return planner.second.expired(); });
  auto planner = std::make_shared<SeriesPlanner>(current_, kept, angles_in(start, *current_->config()));
  open_series_.emplace_back(start.series, planner);
  return planner;
}

/// Makes the next revision's plans. If they do not suit the detector's latest series, that is only a warning,
/// since the detector may be about to change its mode.
void Reloader::prepare(const std::shared_ptr<Planner>& next, Reloaded& outcome) const {
  if (next->config()->geometry || !next->config()->needs_geometry()) SeriesPlanner(next).prepare();
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const DetectorInfo> detector = latest_detector_;
  lock.unlock();
  try {
    if (detector) SeriesPlanner(next, detector).prepare();
  } catch (const InputError& error) {
    outcome.warnings.push_back(
        fmt::format("a series like the latest could not be reduced: {}", error.what()));
  }
}

Reloaded Reloader::reload(Config config, const std::function<void(const Config&)>& before_switch) {
  validate(config);
  const std::lock_guard one_at_a_time(reloading_);
  const std::shared_ptr<Planner> before = current();
  if (const auto keys = changes_needing_restart(*before->config(), config); !keys.empty())
    throw InputError("a change of {} needs a restart", fmt::join(keys, ", "));
  // A changed file would give the former planner the number of the next revision.
  before->files().stop_following();
  const std::shared_ptr<void> follow_unless_replaced(nullptr, [&](void*) { current()->files().follow(); });
  const auto next = std::make_shared<Planner>(std::move(config), devices_, profile_, before.get());
  if (next->is_same_as(*before)) return {before->revision()};
  Reloaded outcome{next->revision(), true};
  prepare(next, outcome);
  before_switch(*next->config());

  std::unique_lock lock(mutex_);
  current_ = next;
  const auto open = open_series_;
  lock.unlock();
  for (const auto& [series, weak] : open) {
    try {
      if (const std::shared_ptr<SeriesPlanner> planner = weak.lock()) planner->follow(*next);
    } catch (const std::exception& error) {
      outcome.warnings.push_back(
          fmt::format("series {} keeps its geometry and corrections: {}", quoted_text(series), error.what()));
    }
  }
  return outcome;
}

}  // namespace scatterd
