#include "daemon/base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <mutex>
#include <thread>
#include <utility>

#include "daemon/base/log.hpp"
#include "daemon/base/thread_pool.hpp"

namespace scatterd {
namespace {

/// The indices of one call. A helper that comes after the call has returned finds none left.
class Loop {
 public:
  Loop(std::size_t count, const std::function<void(std::size_t)>& job) : count_(count), job_(job) {}

  void work() {
    std::unique_lock lock(mutex_);
    ++working_;
    lock.unlock();
    std::exception_ptr failure;
    try {
      for (std::size_t index = next_++; index < count_; index = next_++) job_(index);
    } catch (...) {
      failure = std::current_exception();
      next_ = count_;
    }
    lock.lock();
    if (!failure_) failure_ = std::move(failure);
    if (--working_ == 0) idle_.notify_all();
  }

  /// Waits until no job runs, and rethrows the first exception.
  void wait() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return working_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  const std::size_t count_;
  const std::function<void(std::size_t)>& job_;
  std::atomic<std::size_t> next_ = 0;
  std::mutex mutex_;  ///< Guards what follows.
  std::condition_variable idle_;
  std::size_t working_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

std::size_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1U, std::thread::hardware_concurrency());
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& job, std::size_t threads) {
  // Starting threads for each call would cost a batch several percent. The pool is never destroyed, since
  // threads may still use it while the process exits.
  static auto* const helpers = new ThreadPool(std::numeric_limits<std::size_t>::max());
  const auto loop = std::make_shared<Loop>(count, job);
  const std::size_t wanted = std::min(count, threads == 0 ? usable_cores() : threads);
  try {
    for (std::size_t i = 1; i < wanted; ++i) helpers->start([loop] { loop->work(); });
  } catch (const std::system_error& error) {
    log_warning("work goes on with fewer threads: {}", error.what());
  }
  loop->work();
  loop->wait();
}

}  // namespace scatterd
