#pragma once

#include "daemon/base/parallel.hpp"
#include "daemon/pipeline/batcher.hpp"
#include "daemon/pipeline/worker_pool.hpp"

namespace scatterd {

/// A device, with the batcher that feeds it and the batch workers that run on it.
struct DevicePipeline {
  DevicePipeline(const Config& config, std::shared_ptr<Device> chosen, Profile& profile)
      : device(std::move(chosen)),
        limits(config, device->info()),
        workers(*device, limits, profile),
        batcher(*device, limits, config.batch.timeout_ms, profile) {}

  /// Gets the memory for so many `frames` of `bytes` each now. No frame may be under way.
  void prepare(const BatchSpec& spec, std::size_t bytes, std::uint64_t frames) {
    const std::uint64_t batches = frames / spec.most_frames;
    workers.prepare(spec, batcher.prepare(spec, bytes, batches), batches);
  }

  /// Gives the number of threads that help to copy a large frame into a slot. A CPU device gets none, as it
  /// needs its cores for the kernels.
  std::size_t copy_helpers() const {
    return device->info().is_cpu() ? 0 : std::min<std::size_t>(3, usable_cores() / 4);
  }

  const std::shared_ptr<Device> device;
  const BatchLimits limits;
  WorkerPool workers;
  Batcher batcher;
};

}  // namespace scatterd
