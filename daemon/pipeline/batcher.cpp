#include "daemon/pipeline/batcher.hpp"

#include <cmath>

#include "scatterd/errors.hpp"

namespace scatterd {

Batcher::Batcher(const Device& device, const BatchLimits& budget, double timeout_ms, Profile& profile)
    : budget_(budget), timeout_(duration_of(timeout_ms / 1e3)), profile_(profile) {
  for (std::size_t i = 0; i < budget.slots; ++i)
    slots_.add(std::make_unique<Pinned>(device, budget.slot_bytes));
}

bool Batcher::open_for(const BatchSpec& spec, std::size_t bytes, Overload overload,
                       std::unique_lock<std::mutex>& lock) {
  while (!open_ || open_->batch.spec != spec || open_->used + padded(bytes) > budget_.slot_bytes) {
    seal();
    if (borrowing_) {
      opened_.wait(lock);
      continue;
    }
    if (overload == Overload::shed && slots_.available() == 0) return false;
    borrowing_ = true;
    lock.unlock();
    auto filling =
        std::make_shared<Filling>(Filling{{.spec = spec, .slot = slots_.borrow(), .opened = Clock::now()}});
    filling->deadline = filling->batch.opened + timeout_;
    filling->batch.members.reserve(spec.most_frames);
    filling->batch.encoded.reserve(spec.most_frames);
    lock.lock();
    borrowing_ = false;
    open_ = std::move(filling);
    opened_.notify_all();
    ready_.notify_all();
  }
  return true;
}

void Batcher::check_fits(std::size_t bytes) const {
  if (padded(bytes) <= budget_.slot_bytes) return;
  throw InputError("a frame of {} bytes does not fit a slot of {}: raise limits.memory_mb", bytes,
                   budget_.slot_bytes);
}

bool Batcher::add(const BatchSpec& spec, const Batch::Member& member, std::size_t bytes, const Fill& fill,
                  Overload overload) {
  check_fits(bytes);
  std::unique_lock lock(mutex_);
  if (!open_for(spec, bytes, overload, lock)) return false;
  const std::shared_ptr<Filling> filling = open_;
  Frame& frame = filling->batch.members.emplace_back(member).frame;
  EncodedFrame& encoded = filling->batch.encoded.emplace_back();
  encoded.offset = std::exchange(filling->used, filling->used + padded(bytes));
  ++filling->writers;
  if (filling->batch.members.size() == spec.most_frames) seal();
  lock.unlock();

  const Clock::time_point start = Clock::now();
  try {
    const std::span place(filling->batch.slot->data() + encoded.offset, bytes);
    fill(place);
    index_encoded(spec.format, place, encoded);
    encoded.bytes = bytes;
    if (member.needs_monitor || !std::isnan(frame.monitor))
      encoded.monitor = static_cast<float>(frame.monitor);
    if (encoded.monitor != 0 && !std::isnormal(encoded.monitor))
      encoded.monitor = static_cast<float>(no_value);
  } catch (const std::exception& error) {
    frame.error = error.what();
    encoded.blocks.clear();
  }
  profile_.record_since("copy_to_slot", start);

  lock.lock();
  if (--filling->writers == 0 && filling != open_) ready_.notify_all();
  return true;
}

void Batcher::seal() {
  if (!open_) return;
  sealed_.push_back(std::move(open_));
  open_.reset();
  ready_.notify_all();
}

void Batcher::flush() {
  const std::lock_guard lock(mutex_);
  seal();
}

void Batcher::hurry() {
  const std::lock_guard lock(mutex_);
  if (open_) open_->deadline = open_->batch.opened;
  ready_.notify_all();
}

void Batcher::close() {
  const std::lock_guard lock(mutex_);
  seal();
  closed_ = true;
  ready_.notify_all();
}

std::shared_ptr<const Batch> Batcher::next() {
  std::unique_lock lock(mutex_);
  while (sealed_.empty() || sealed_.front()->writers > 0) {
    if (sealed_.empty() && closed_) return nullptr;
    if (!sealed_.empty() || !open_) {
      ready_.wait(lock);
    } else if (const Clock::time_point deadline = open_->deadline; Clock::now() < deadline) {
      ready_.wait_until(lock, deadline);
    } else {
      seal();
    }
  }
  const std::shared_ptr<Filling> filling = std::move(sealed_.front());
  sealed_.pop_front();
  profile_.record_since("gather_batch", filling->batch.opened);
  return {filling, &filling->batch};
}

bool Batcher::is_filling() const {
  const std::lock_guard lock(mutex_);
  return open_ != nullptr;
}

std::size_t Batcher::waiting() const {
  const std::lock_guard lock(mutex_);
  return sealed_.size() + (open_ ? 1 : 0);
}

}  // namespace scatterd
