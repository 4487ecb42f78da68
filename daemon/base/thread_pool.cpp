#include "daemon/base/thread_pool.hpp"

namespace scatterd {

// Waking a thread takes microseconds, so the caller wakes only the first, and each thread wakes the next.
void ThreadPool::enqueue(std::function<void()> job) {
  std::unique_lock lock(mutex_);
  if (jobs_.size() >= idle_threads_ && threads_.size() < most_threads_) {
    threads_.emplace_back([this](const std::stop_token& stopping) { work(stopping); });
    ++idle_threads_;
  }
  jobs_.push_back(std::move(job));
  const bool first = jobs_.size() == 1;
  lock.unlock();
  if (first) posted_.notify_one();
}

void ThreadPool::work(const std::stop_token& stopping) {
  std::unique_lock lock(mutex_);
  while (posted_.wait(lock, stopping, [&] { return !jobs_.empty(); })) {
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    --idle_threads_;
    const bool more = !jobs_.empty();
    lock.unlock();
    if (more) posted_.notify_one();
    job();
    job = nullptr;
    lock.lock();
    ++idle_threads_;
  }
}

}  // namespace scatterd
