#include "daemon/base/worker.hpp"

namespace scatterd {

Worker::Worker() : thread_([this](const std::stop_token& stopping) { work(stopping); }) {}

void Worker::post(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  posted_.notify_one();
}

void Worker::work(const std::stop_token& stopping) {
  std::unique_lock lock(mutex_);
  while (posted_.wait(lock, stopping, [&] { return !jobs_.empty(); })) {
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
  }
}

}  // namespace scatterd
