#pragma once

#include <atomic>

#include "daemon/base/thread_pool.hpp"
#include "daemon/calibration/pixel_rule.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// Warns of frames whose negative pixels look like data, as after subtracting a dark, while they are left out
/// as markers. It looks at one frame a minute, in the background. Any thread may use it.
class MarkerCheck {
 public:
  void offer(const FrameFormat& format, const Validity& validity, Bytes encoded);

 private:
  std::atomic<Clock::time_point> due_{Clock::time_point::min()};
  ThreadPool background_{1};
};

}  // namespace scatterd
