#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <thread>

namespace scatterd {

/// One thread for jobs that take much memory for a moment. malloc keeps what a thread has freed for that
/// thread, so each of a server's many threads would come to hold as much as its largest job.
class Worker {
 public:
  Worker();

  /// Waits for `job`, which runs after the earlier ones, and gives its result or throws its exception.
  template <class Job>
  auto run(Job job) {
    const auto task = std::make_shared<std::packaged_task<decltype(job())()>>(std::move(job));
    auto result = task->get_future();
    post([task] { (*task)(); });
    return result.get();
  }

 private:
  void post(std::function<void()> job);
  void work(const std::stop_token& stopping);

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> jobs_;
  std::jthread thread_;
};

}  // namespace scatterd
