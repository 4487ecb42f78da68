#include "daemon/base/thread_pool.hpp"

namespace scatterd {

void ThreadPool::enqueue(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    if (jobs_.size() >= idle_threads_ && threads_.size() < most_threads_) {
      threads_.emplace_back([this](const std::stop_token& stopping) { work(stopping); });
      ++idle_threads_;
    }
    jobs_.push_back(std::move(job));
  }
  posted_.notify_one();
}

void ThreadPool::work(const std::stop_token& stopping) {
  std::unique_lock lock(mutex_);
  while (posted_.wait(lock, stopping, [&] { return !jobs_.empty(); })) {
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    --idle_threads_;
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
    ++idle_threads_;
  }
}

}  // namespace scatterd
