#include "daemon/pipeline/batcher.hpp"

#include <cmath>

#include "scatterd/errors.hpp"

namespace scatterd {

Batcher::Batcher(const Device& device, const BatchLimits& limits, double timeout_ms, Profile& profile)
    : device_(device), limits_(limits), timeout_(duration_of(timeout_ms / 1e3)), profile_(profile) {
  for (std::size_t i = 0; i < limits.slots; ++i) slots_.add(std::make_unique<Pinned>());
}

// The frames of a series differ in size, so there is a quarter to spare. A slot that must grow at least
// doubles, since pinning memory is slow.
void Batcher::grow(Pinned& slot, std::size_t frames, std::size_t bytes) const {
  const std::size_t needed = std::min(limits_.slot_bytes, frames * padded(bytes));
  if (slot.bytes() < needed)
    slot.reserve(device_, std::min(limits_.slot_bytes, std::max(needed + needed / 4, 2 * slot.bytes())));
}

std::size_t Batcher::prepare(const BatchSpec& spec, std::size_t bytes, std::uint64_t batches) {
  std::vector<std::shared_ptr<Pinned>> taken;
  while (taken.size() < std::min(limits_.slots, batches))
    grow(*taken.emplace_back(slots_.borrow()), spec.most_frames, bytes);
  return taken.empty() ? 0 : taken[0]->bytes();
}

std::shared_ptr<Batcher::PendingBatch> Batcher::make_batch(const BatchSpec& spec, std::size_t bytes) {
  const std::shared_ptr<Pinned> slot = slots_.borrow();
  grow(*slot, spec.most_frames, bytes);
  auto pending =
      std::make_shared<PendingBatch>(PendingBatch{{.spec = spec, .slot = slot, .opened = Clock::now()}});
  pending->deadline = pending->batch.opened + timeout_;
  pending->batch.members.reserve(spec.most_frames);
  pending->batch.encoded.reserve(spec.most_frames);
  return pending;
}

bool Batcher::open_for(const BatchSpec& spec, std::size_t bytes, Overload overload,
                       std::unique_lock<std::mutex>& lock) {
  while (!open_ || open_->batch.spec != spec || open_->used + padded(bytes) > open_->batch.slot->bytes()) {
    seal();
    if (borrowing_) {
      opened_.wait(lock);
      continue;
    }
    if (overload == Overload::shed && slots_.available() == 0) return false;
    borrowing_ = true;
    lock.unlock();
    std::shared_ptr<PendingBatch> pending;
    std::exception_ptr failure;
    try {
      pending = make_batch(spec, bytes);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    lock.lock();
    borrowing_ = false;
    open_ = std::move(pending);
    opened_.notify_all();
    ready_.notify_all();
    if (failure) std::rethrow_exception(failure);
  }
  return true;
}

void Batcher::check_fits(std::size_t bytes) const {
  if (padded(bytes) <= limits_.slot_bytes) return;
  throw InputError("a frame of {} bytes does not fit a slot of {}: raise limits.memory_mb", bytes,
                   limits_.slot_bytes);
}

bool Batcher::add(const BatchSpec& spec, const Batch::Member& member, std::size_t bytes, const Fill& fill,
                  Overload overload) {
  const std::size_t slot_bytes = bytes_on_device(member.frame.format, bytes);
  check_fits(slot_bytes);
  std::unique_lock lock(mutex_);
  if (!open_for(spec, slot_bytes, overload, lock)) return false;
  const std::shared_ptr<PendingBatch> pending = open_;
  Frame& frame = pending->batch.members.emplace_back(member).frame;
  EncodedFrame& encoded = pending->batch.encoded.emplace_back();
  encoded.offset = std::exchange(pending->used, pending->used + padded(slot_bytes));
  ++pending->writers;
  if (pending->batch.members.size() == spec.most_frames) seal();
  lock.unlock();

  const Clock::time_point start = Clock::now();
  try {
    load_encoded(frame.format, bytes, fill, pending->batch.slot->data(), encoded);
    frame.format = spec.format;
    if (member.needs_monitor || !std::isnan(frame.monitor))
      encoded.monitor = static_cast<float>(frame.monitor);
    if (encoded.monitor != 0 && (!std::isnormal(encoded.monitor) || frame.monitor < member.least_monitor))
      encoded.monitor = static_cast<float>(no_value);
  } catch (const std::exception& error) {
    frame.error = error.what();
  }
  profile_.record_since("copy_to_slot", start);

  lock.lock();
  if (--pending->writers == 0 && pending != open_) ready_.notify_all();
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
  const std::shared_ptr<PendingBatch> pending = std::move(sealed_.front());
  sealed_.pop_front();
  profile_.record_since("gather_batch", pending->batch.opened);
  return {pending, &pending->batch};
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
