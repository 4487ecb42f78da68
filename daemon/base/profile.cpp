#include "scatterd/profile.hpp"

#include <algorithm>
#include <cmath>

namespace scatterd {

void Profile::record(std::string_view stage, double milliseconds) {
  const std::lock_guard lock(mutex_);
  auto found = std::find_if(stages_.begin(), stages_.end(),
                            [&](const Stage& known) { return known.summary.stage == stage; });
  if (found == stages_.end()) {
    found = stages_.insert(found, {{.stage = std::string(stage), .min = milliseconds, .max = milliseconds}});
  }
  Summary& summary = found->summary;
  if (found->latest.size() < median_window) found->latest.emplace_back();
  found->latest[summary.count++ % median_window] = milliseconds;
  summary.min = std::min(summary.min, milliseconds);
  summary.max = std::max(summary.max, milliseconds);
  const double step = milliseconds - summary.mean;
  summary.mean += step / static_cast<double>(summary.count);
  found->squares += step * (milliseconds - summary.mean);
}

std::vector<Profile::Summary> Profile::summary() const {
  std::unique_lock lock(mutex_);
  std::vector<Stage> stages = stages_;
  lock.unlock();
  std::vector<Summary> all;
  for (Stage& stage : stages) {
    std::vector<double>& latest = stage.latest;
    std::sort(latest.begin(), latest.end());
    stage.summary.median = (latest[(latest.size() - 1) / 2] + latest[latest.size() / 2]) / 2;
    stage.summary.deviation = std::sqrt(stage.squares / static_cast<double>(stage.summary.count));
    all.push_back(std::move(stage.summary));
  }
  return all;
}

void Profile::clear() {
  const std::lock_guard lock(mutex_);
  stages_.clear();
}

}  // namespace scatterd
