#pragma once

#include <atomic>
#include <thread>

#include "daemon/pipeline/batch_worker.hpp"

namespace scatterd {

/// Runs a thread for each batch worker, and delivers their results in the order of the batches.
class WorkerPool {
 public:
  /// Waits for a batch, and gives null when there will be no more. One worker at a time calls it. The same
  /// holds for Deliver.
  using Next = std::function<std::shared_ptr<const Batch>()>;
  using Deliver = std::function<void(const Batch&, BatchResults)>;

  /// Runs the self-check on each worker. That also launches the kernels that it uses, so that no frame waits
  /// for the driver to compile them.
  WorkerPool(const Device& device, const BatchLimits& limits, Profile& profile);

  /// Gets the memory for so many full `batches` of this kind now. No batch may be under way.
  void prepare(const BatchSpec& spec, std::size_t slot_bytes, std::uint64_t batches);

  void start(Next next, Deliver deliver);

  /// Returns when `next` has given null and all results are delivered.
  void join() { threads_.clear(); }

  /// Says why the device failed, or is empty. After a failure every frame is delivered as shed.
  std::string failure() const;
  void fail(std::string_view reason);

  std::uint64_t frames() const { return frames_; }  ///< Counts the frames that the workers have taken.

 private:
  void work(BatchWorker& worker);
  void process(BatchWorker& worker, const Batch& batch, std::uint64_t ticket);
  void wait_for_turn(std::uint64_t ticket);

  Profile& profile_;
  std::vector<std::unique_ptr<BatchWorker>> workers_;
  Next next_;
  Deliver deliver_;

  std::mutex next_mutex_;
  std::uint64_t tickets_ = 0;
  std::atomic<std::uint64_t> frames_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable turned_;
  std::uint64_t turn_ = 0;
  std::string failure_;

  std::vector<std::jthread> threads_;
};

}  // namespace scatterd
