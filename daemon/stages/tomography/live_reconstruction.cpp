#include "daemon/stages/tomography/live_reconstruction.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <utility>

#include "daemon/base/log.hpp"
#include "daemon/base/parallel.hpp"

namespace scatterd {
namespace {

/// While frames keep the process busy, it rests so many times as long as an update took.
constexpr double rests_for_one_update = 12;
/// A GPU's updates are short, and take only a part of it.
constexpr double longest_gpu_rest_s = 0.6;
constexpr double shortest_rest_s = 0.1;
/// Voxels are analysed for this long before slices go out, or as long as those took if that is longer.
constexpr double analysis_when_idle_s = 0.3, analysis_when_busy_s = 0.03;
constexpr double final_progress_s = 0.5;

double processor_seconds() {
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

}  // namespace

LiveReconstruction::LiveReconstruction(std::uint64_t scan, const Device& device,
                                       std::function<SinogramState()> look)
    : is_cpu_(device.info().is_cpu()), look_(std::move(look)), reconstruction_(scan, device) {}

void LiveReconstruction::follow(Listener series) {
  const std::lock_guard lock(mutex_);
  listener_ = std::move(series);
}

void LiveReconstruction::request() {
  const std::lock_guard lock(mutex_);
  is_requested_ = true;
  changed_.notify_all();
}

void LiveReconstruction::finish(const Listener& series, bool is_watched) {
  std::unique_lock lock(mutex_);
  final_ = std::packaged_task<void()>([this, series, is_watched] { make_final(series, is_watched); });
  std::future<void> done = final_.get_future();
  changed_.notify_all();
  lock.unlock();
  done.get();
}

void LiveReconstruction::make_final(const Listener& listener, bool is_watched) {
  const auto give = [&](bool is_final) {
    for (DerivedResult& result : reconstruction_.results(is_final)) listener.emit(std::move(result));
  };
  Clock::time_point shown = Clock::now();
  reconstruction_.update(look_(), listener.setting, {});
  if (!reconstruction_.has_slices()) log_warning("the scan has no curve on its grid, so it has no slices");
  while (reconstruction_.has_voxels_left()) {
    if (is_watched && seconds_since(shown) >= final_progress_s) {
      give(false);
      shown = Clock::now();
    }
    reconstruction_.analyse_voxels();
  }
  give(true);
}

void LiveReconstruction::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto has_work = [&] {
    return final_.valid() || (!has_failed_ && (is_requested_ || reconstruction_.has_voxels_left()));
  };
  while (changed_.wait(lock, stop, has_work) && !stop.stop_requested()) {
    if (final_.valid()) {
      std::packaged_task<void()> task = std::move(final_);
      is_requested_ = false;
      lock.unlock();
      task();
      lock.lock();
      continue;
    }
    try {
      if (reconstruction_.has_room()) update(stop, lock);
    } catch (const std::exception& error) {
      if (!lock.owns_lock()) lock.lock();
      log_error("the slices are not updated again before the scan's end: {}", error.what());
      has_failed_ = true;
    }
    rest(stop, lock);
  }
}

void LiveReconstruction::update(const std::stop_token& stop, std::unique_lock<std::mutex>& lock) {
  const Clock::time_point start = Clock::now();
  const bool has_new_lines = std::exchange(is_requested_, false);
  const SliceSetting setting = listener_.setting;
  const double least_analysis_s = is_busy_ ? analysis_when_busy_s : analysis_when_idle_s;
  lock.unlock();
  if (has_new_lines) reconstruction_.update(look_(), setting, stop);
  const Clock::time_point deadline =
      Clock::now() + duration_of(std::max(least_analysis_s, seconds_since(start)));
  for (bool gives_way = false; reconstruction_.has_voxels_left() && !gives_way;) {
    reconstruction_.analyse_voxels();
    const std::lock_guard looking(mutex_);
    gives_way = Clock::now() >= deadline || stop.stop_requested() || final_.valid() ||
                (!has_new_lines && is_requested_);
  }
  std::vector<DerivedResult> results = reconstruction_.results(false);
  lock.lock();
  last_update_s_ = seconds_since(start);
  for (DerivedResult& result : results) listener_.emit(std::move(result));
}

// The process' own use of the cores, while this thread rests, tells whether frames need the device.
void LiveReconstruction::rest(const std::stop_token& stop, std::unique_lock<std::mutex>& lock) {
  const Clock::time_point start = Clock::now();
  const double processor_at_start = processor_seconds();
  const double busy_cores = is_cpu_ ? 0.375 * static_cast<double>(usable_cores()) : 0.75;
  const double longest_s =
      std::min(rests_for_one_update * last_update_s_, is_cpu_ ? HUGE_VAL : longest_gpu_rest_s);
  const auto is_needed = [&] { return final_.valid(); };
  while (!changed_.wait_for(lock, stop, duration_of(shortest_rest_s), is_needed) && !stop.stop_requested()) {
    is_busy_ = processor_seconds() - processor_at_start > busy_cores * seconds_since(start);
    if (!is_busy_ || seconds_since(start) >= longest_s) return;
  }
}

}  // namespace scatterd
