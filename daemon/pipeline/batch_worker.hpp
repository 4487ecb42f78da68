#pragma once

#include <functional>

#include "daemon/base/pool.hpp"
#include "daemon/pipeline/batch.hpp"
#include "daemon/pipeline/batch_limits.hpp"
#include "daemon/stages/decode/decoder.hpp"
#include "daemon/stages/events/event_finder.hpp"

namespace scatterd {

/// Takes one batch at a time through the device, with a queue and working memory of its own. Several lanes
/// make copies and kernels overlap.
class BatchWorker {
 public:
  BatchWorker(const Device& device, const BatchLimits& budget, Profile& profile);

  /// Takes the memory for full batches of `job` now.
  void reserve(const BatchSpec& job);

  /// Calls `emit` with the results in order, in pieces bounded in bytes; it waits while the sinks hold all of
  /// this lane's memory for results. Throws DeviceError.
  void reduce(const Batch& batch, const std::function<void(BatchResults)>& emit);

 private:
  void enqueue(const Batch& batch);
  void integrate(const Plan& plan);
  void compact(const Plan& plan);
  BatchResults download(const Batch& batch, std::size_t first, std::size_t last);
  void download_arrays(const Plan& plan, std::size_t first, std::size_t last, BatchResults& piece);
  void keep_arrays(const Plan& plan, std::size_t first, std::size_t last, DeviceResults& kept);
  void add_values(const Plan& plan, std::size_t index, Frame& frame) const;
  std::size_t bytes_of(const Plan& plan, std::size_t first, std::size_t last) const;
  std::uint8_t* take_memory(std::size_t bytes, BatchResults& piece);

  const BatchLimits& budget_;
  Queue queue_;
  Decoder decoder_;
  OperationRunner operator_;
  Integrator integrator_;
  EventFinder compactor_;
  Buffer patterns_, numbers_;
  Pinned host_numbers_;
  Pool<bool> frames_lent_;
  /// Many small blocks let the sinks lag by many small batches, as while a file is flushed.
  Pool<Pinned> large_results_, small_results_;

  // Of the batch in hand:
  ValidFrames frames_;
  std::span<const FrameEntry> table_;
  std::span<const std::uint32_t> event_offsets_;
};

}  // namespace scatterd
