#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <thread>

namespace scatterd {

/// Runs jobs that briefly need much memory, all on one thread. malloc keeps freed memory for the thread that
/// freed it, so otherwise each of a server's many threads would come to hold as much as its largest job.
class JobThread {
 public:
  JobThread();

  /// Runs `job` when no other is running, and returns its result or rethrows its exception.
  template <class Job>
  auto run(Job job) {
    std::packaged_task<decltype(job())()> task(std::move(job));
    perform([&] { task(); });
    return task.get_future().get();
  }

 private:
  void perform(const std::function<void()>& job);
  void work(const std::stop_token& stopping);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  const std::function<void()>* job_ = nullptr;  ///< The pending or running job; null when idle.
  std::jthread thread_;
};

}  // namespace scatterd
