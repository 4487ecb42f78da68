#pragma once

#include <functional>

#include "daemon/base/pool.hpp"
#include "daemon/pipeline/batch.hpp"
#include "daemon/pipeline/batch_limits.hpp"

namespace scatterd {

/// Takes one batch at a time through the stages of its plan, and brings their columns to the host. Each
/// worker has a workspace of its own, so with several of them copies and kernels overlap.
class BatchWorker {
 public:
  BatchWorker(const Device& device, const BatchLimits& limits, Profile& profile);

  /// Gets the memory for so many full `batches` of this kind now, rather than when they come.
  void prepare(const BatchSpec& spec, std::size_t slot_bytes, std::uint64_t batches);

  /// Calls `emit` once or more with the results, in the order of the frames. It waits while the sinks hold
  /// all of this worker's memory for results. Throws DeviceError.
  void reduce(const Batch& batch, const std::function<void(BatchResults)>& emit);

 private:
  /// Some adjacent frames of the batch in hand: from `first` up to `last`.
  struct Range {
    std::size_t first, last;
  };

  void reserve(const BatchSpec& spec, std::size_t slot_bytes);
  std::shared_ptr<Pinned> borrow_block(std::size_t bytes);
  std::size_t host_bytes(const BatchSpec& spec, Range range) const;
  std::uint8_t* borrow_memory(std::size_t bytes, BatchResults& results);
  void queue_downloads(const BatchSpec& spec, Range range, BatchResults& results);
  BatchResults download(const Batch& batch, std::span<const FrameEntry> entries, Range range);

  const BatchLimits& limits_;
  Workspace workspace_;
  std::vector<GroupOnDevice> groups_;  ///< Their buffers are kept from batch to batch.
  Pool<bool> frames_loan_;             ///< Has one item, which is out while an accumulator has the frames.
  /// Many small blocks let the sinks lag by many small batches, as they do while a file is flushed.
  Pool<Pinned> large_results_, small_results_;
};

}  // namespace scatterd
