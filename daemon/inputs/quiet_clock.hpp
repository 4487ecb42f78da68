#pragma once

#include <mutex>

#include "scatterd/time.hpp"

namespace scatterd {

/// Runs only while every input is being read and is empty. Series time out by it, so that back-pressure never
/// turns frames that wait in a socket into missing ones.
class QuietClock {
 public:
  /// All inputs are busy at first.
  explicit QuietClock(std::size_t inputs) : busy_(inputs) {}

  void input_waits() {
    const std::lock_guard lock(mutex_);
    if (--busy_ == 0) since_ = Clock::now();
  }

  void input_works() {
    const std::lock_guard lock(mutex_);
    if (busy_++ == 0) seconds_ += seconds_since(since_);
  }

  double seconds() const {
    const std::lock_guard lock(mutex_);
    return seconds_ + (busy_ == 0 ? seconds_since(since_) : 0);
  }

 private:
  mutable std::mutex mutex_;
  std::size_t busy_;
  Clock::time_point since_ = Clock::now();
  double seconds_ = 0;
};

}  // namespace scatterd
