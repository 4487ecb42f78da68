#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace scatterd {

/// A recursive mutex that a thread cannot take straight back while another waits for it. With an ordinary
/// one, a thread that is always busy keeps the others out until it runs out of work.
class FairMutex {
 public:
  void lock() {
    if (owner_ != std::this_thread::get_id()) {
      const std::lock_guard next_in_line(gate_);
      mutex_.lock();
      owner_ = std::this_thread::get_id();
    }
    ++depth_;
  }

  void unlock() {
    if (--depth_ > 0) return;
    owner_ = std::thread::id();
    mutex_.unlock();
  }

 private:
  std::mutex gate_;  ///< The thread that waits for `mutex_` holds this.
  std::mutex mutex_;
  std::atomic<std::thread::id> owner_;
  std::size_t depth_ = 0;
};

}  // namespace scatterd
