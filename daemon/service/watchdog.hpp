#pragma once

#include <algorithm>
#include <utility>

#include "scatterd/config.hpp"
#include "scatterd/status.hpp"

namespace scatterd {

/// Tells a hung pipeline from one that is idle, or waits for its disk, a consumer or another detector.
class Watchdog {
 public:
  explicit Watchdog(const Config& config)
      : timeout_s_(2 * std::ranges::max(config.all_devices(), {}, &DeviceConfig::timeout_s).timeout_s +
                   config.batch.timeout_ms / 1e3) {}

  /// Returns false once frames have waited too long for the device. Call it every second or two.
  bool is_healthy(const Status& status) {
    const auto waiting = [&](const char* queue) {
      return status.queues.contains(queue) && status.queues.at(queue) > 0;
    };
    const Totals& frames = status.frames;
    const std::uint64_t settled = frames.done + frames.corrupt + frames.duplicate;
    const bool idle_or_blocked =
        !waiting("slots_in_use") || waiting("writer") || waiting("pusher") || waiting("joiner");
    if (std::exchange(settled_, settled) != settled || idle_or_blocked) last_good_s_ = status.uptime_s;
    return status.uptime_s - last_good_s_ < timeout_s_;
  }

 private:
  double timeout_s_, last_good_s_ = 0;
  std::uint64_t settled_ = 0;
};

}  // namespace scatterd
