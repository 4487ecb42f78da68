#include "daemon/base/worker.hpp"

namespace scatterd {

Worker::Worker() : thread_([this](const std::stop_token& stopping) { work(stopping); }) {}

void Worker::perform(const std::function<void()>& job) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return job_ == nullptr; });
  job_ = &job;
  changed_.notify_all();
  changed_.wait(lock, [&] { return job_ != &job; });
}

void Worker::work(const std::stop_token& stopping) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stopping, [&] { return job_ != nullptr; })) {
    const std::function<void()>& job = *job_;
    lock.unlock();
    job();
    lock.lock();
    job_ = nullptr;
    changed_.notify_all();
  }
}

}  // namespace scatterd
