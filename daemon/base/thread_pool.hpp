#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <thread>
#include <vector>

namespace scatterd {

/// Runs jobs in the background, starting them in the order given. A thread is started when a job finds none
/// free, and lasts as long as the pool. The destructor waits until every job has run.
class ThreadPool {
 public:
  explicit ThreadPool(std::size_t most_threads) : most_threads_(most_threads) {}

  /// The future gives the job's result, or rethrows its exception. It keeps what the job has captured.
  template <class Job>
  auto start(Job job) {
    const auto task = std::make_shared<std::packaged_task<decltype(job())()>>(std::move(job));
    auto result = task->get_future();
    enqueue([task] { (*task)(); });
    return result;
  }

 private:
  void enqueue(std::function<void()> job);
  void work(const std::stop_token& stopping);

  std::size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> jobs_;
  std::size_t idle_threads_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace scatterd
