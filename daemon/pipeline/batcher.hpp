#pragma once

#include <deque>
#include <functional>

#include "daemon/base/pool.hpp"
#include "daemon/pipeline/batch.hpp"
#include "daemon/pipeline/batch_limits.hpp"

namespace scatterd {

/// Puts a frame's encoded bytes into the place that it is given, or throws.
using Fill = std::function<void(std::span<std::uint8_t>)>;

/// Gathers frames from any threads into batches, in a fixed set of pinned slots.
class Batcher {
 public:
  Batcher(const Device& device, const BatchLimits& budget, double timeout_ms, Profile& profile);

  /// Waits for room, then calls `fill` with no lock held, so that threads copy side by side. If that throws,
  /// or the bytes are found bad, the frame stays in its batch with its error. Throws InputError, having taken
  /// nothing, if no slot could hold the frame. With Overload::shed it returns false rather than wait.
  bool add(const BatchSpec& spec, const Batch::Member& member, std::size_t bytes, const Fill& fill,
           Overload overload = Overload::wait);

  /// Throws that InputError.
  void check_fits(std::size_t bytes) const;

  /// Closes the open batch now.
  void flush();

  /// Brings the open batch's deadline forward to now.
  void hurry();

  /// Waits for a batch that is full, flushed or past its deadline; so while nobody asks, as the device is
  /// busy, a batch goes on filling. Null once the batcher is closed and empty.
  std::shared_ptr<const Batch> next();

  void close();

  bool is_filling() const;
  std::size_t waiting() const;  ///< Batches that the device has not taken yet.
  std::size_t free_slots() const { return slots_.available(); }

 private:
  struct Filling {
    Batch batch;  ///< Its vectors never move, as they are reserved in full.
    Clock::time_point deadline;
    std::size_t used = 0;
    std::size_t writers = 0;
  };

  bool open_for(const BatchSpec& spec, std::size_t bytes, Overload overload,
                std::unique_lock<std::mutex>& lock);
  void seal();

  const BatchLimits& budget_;
  const Clock::duration timeout_;
  Profile& profile_;
  Pool<Pinned> slots_;

  mutable std::mutex mutex_;
  std::condition_variable ready_, opened_;
  std::shared_ptr<Filling> open_;
  std::deque<std::shared_ptr<Filling>> sealed_;
  bool borrowing_ = false;  ///< A thread waits for a slot; the others wait for it.
  bool closed_ = false;
};

}  // namespace scatterd
