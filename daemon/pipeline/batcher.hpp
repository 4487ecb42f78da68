#pragma once

#include <deque>

#include "daemon/base/pool.hpp"
#include "daemon/pipeline/batch.hpp"
#include "daemon/pipeline/batch_limits.hpp"

namespace scatterd {

/// Gathers frames from any threads into batches, in a fixed number of pinned slots. Each slot grows to what
/// its batches need, up to its share of the memory.
class Batcher {
 public:
  Batcher(const Device& device, const BatchLimits& limits, double timeout_ms, Profile& profile);

  /// Pins the slots for so many full `batches` of frames with `bytes` now, rather than when they come, and
  /// gives a slot's size. No frame may be under way.
  std::size_t prepare(const BatchSpec& spec, std::size_t bytes, std::uint64_t batches);

  /// Adds a frame that has `bytes` in its own format; `spec` has its `format_on_device`. Waits for room, or
  /// with Overload::shed returns false. Then it calls `fill`, and any host decoder, with no lock held. If
  /// either throws, the frame stays in its batch with the error. Throws InputError, having added nothing, if
  /// the frame is too large for a slot.
  bool add(const BatchSpec& spec, const Batch::Member& member, std::size_t bytes, const Fill& fill,
           Overload overload = Overload::wait);

  /// Throws InputError if a frame with these `bytes_on_device` is too large for a slot.
  void check_fits(std::size_t bytes) const;

  /// Closes the open batch now.
  void flush();

  /// Brings the open batch's deadline forward to now.
  void hurry();

  /// Waits for a batch that is full, flushed or past its deadline. Only this call looks at the deadline, so a
  /// batch goes on filling while the device is busy. Gives null once the batcher is closed and empty.
  std::shared_ptr<const Batch> next();

  void close();

  bool is_filling() const;
  std::size_t waiting() const;  ///< Counts the batches that no worker has taken yet.
  std::size_t free_slots() const { return slots_.available(); }

 private:
  struct PendingBatch {
    Batch batch;  ///< Its vectors never move, as they are reserved in full.
    Clock::time_point deadline;
    std::size_t used = 0;
    std::size_t writers = 0;
  };

  void grow(Pinned& slot, std::size_t frames, std::size_t bytes) const;
  std::shared_ptr<PendingBatch> make_batch(const BatchSpec& spec, std::size_t bytes);
  bool open_for(const BatchSpec& spec, std::size_t bytes, Overload overload,
                std::unique_lock<std::mutex>& lock);
  void seal();

  const Device& device_;
  const BatchLimits& limits_;
  const Clock::duration timeout_;
  Profile& profile_;
  Pool<Pinned> slots_;

  mutable std::mutex mutex_;
  std::condition_variable ready_, opened_;
  std::shared_ptr<PendingBatch> open_;
  std::deque<std::shared_ptr<PendingBatch>> sealed_;
  bool borrowing_ = false;  ///< One thread is waiting for a free slot, and the others for that thread.
  bool closed_ = false;
};

}  // namespace scatterd
