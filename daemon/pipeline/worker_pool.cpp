#include "daemon/pipeline/worker_pool.hpp"

#include <sys/prctl.h>

#include "daemon/base/log.hpp"
#include "daemon/pipeline/self_check.hpp"

namespace scatterd {

WorkerPool::WorkerPool(const Device& device, const BatchLimits& limits, Profile& profile)
    : profile_(profile) {
  for (std::size_t i = 0; i < limits.workers; ++i)
    workers_.push_back(std::make_unique<BatchWorker>(device, limits, profile));
  for (const auto& worker : workers_) self_check(device, limits, *worker);
  profile.clear();
}

void WorkerPool::prepare(const BatchSpec& spec, std::size_t slot_bytes, std::uint64_t batches) {
  if (batches < workers_.size()) return;  // It is not known which of the workers will get one.
  for (const auto& worker : workers_) worker->prepare(spec, slot_bytes, batches / workers_.size());
}

void WorkerPool::start(Next next, Deliver deliver) {
  next_ = std::move(next);
  deliver_ = std::move(deliver);
  for (const auto& worker : workers_) threads_.emplace_back([this, &worker] { work(*worker); });
}

std::string WorkerPool::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void WorkerPool::fail(std::string_view reason) {
  log_error("the device failed: {}", reason);
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) failure_ = fmt::format("the device failed: {}", reason);
}

void WorkerPool::work(BatchWorker& worker) {
  prctl(PR_SET_TIMERSLACK, 1000);  // in ns; the default would add 50 us to every poll of the device
  while (true) {
    std::unique_lock taking(next_mutex_);
    const std::shared_ptr<const Batch> batch = next_();
    if (!batch) return;
    const std::uint64_t ticket = tickets_++;
    frames_ += batch->members.size();
    taking.unlock();

    process(worker, *batch, ticket);
    const std::lock_guard lock(mutex_);
    ++turn_;
    turned_.notify_all();
  }
}

void WorkerPool::wait_for_turn(std::uint64_t ticket) {
  std::unique_lock lock(mutex_);
  turned_.wait(lock, [&] { return turn_ == ticket; });
}

void WorkerPool::process(BatchWorker& worker, const Batch& batch, std::uint64_t ticket) {
  std::size_t delivered = 0;
  const auto deliver = [&](BatchResults results) {
    wait_for_turn(ticket);
    delivered += results.frames.size();
    const Clock::time_point start = Clock::now();
    deliver_(batch, std::move(results));
    profile_.record_since("ledger", start);
  };
  try {
    if (failure().empty()) worker.reduce(batch, deliver);
  } catch (const std::exception& error) {
    fail(error.what());
  }
  if (delivered == batch.members.size()) return;

  BatchResults rest{.first = delivered};
  const std::string reason = failure();
  for (std::size_t i = delivered; i < batch.members.size(); ++i) {
    rest.frames.push_back({.frame = batch.members[i].frame, .state = FrameState::shed});
    rest.frames.back().frame.error = reason;
  }
  deliver(std::move(rest));
}

}  // namespace scatterd
