#include "daemon/base/job_thread.hpp"

namespace scatterd {

JobThread::JobThread() : thread_([this](const std::stop_token& stopping) { work(stopping); }) {}

void JobThread::perform(const std::function<void()>& job) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return job_ == nullptr; });
  job_ = &job;
  changed_.notify_all();
  changed_.wait(lock, [&] { return job_ != &job; });
}

void JobThread::work(const std::stop_token& stopping) {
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
