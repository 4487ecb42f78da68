#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <thread>

namespace scatterd {

/// One thread for jobs that take much memory for a moment. malloc keeps what a thread has freed for that
/// thread, so each of a server's many threads would come to hold as much as its largest job.
class JobThread {
 public:
  JobThread();

  /// Waits for `job`, which runs when no other does, and gives its result or throws its exception.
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
  const std::function<void()>* job_ = nullptr;  ///< Until it is done.
  std::jthread thread_;
};

}  // namespace scatterd
