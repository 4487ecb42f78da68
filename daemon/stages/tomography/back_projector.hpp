#pragma once

#include <stop_token>

#include "daemon/stages/stage.hpp"
#include "daemon/stages/tomography/projections.hpp"
#include "daemon/stages/tomography/sinogram.hpp"

namespace scatterd {

cl::Program build_back_projection(const Device& device);

/// Reconstructs every bin of a sinogram on a device, a share of the bins at a time. One thread may use it.
class BackProjector {
 public:
  explicit BackProjector(Queue& queue) : queue_(queue), program_(build_back_projection(queue.device())) {}

  /// Fills `slices`, which is [bin][row][column], unless it is told to `stop`. There must be a projection.
  /// Throws DeviceError.
  void reconstruct(const Projections& projections, const Sinogram& sinogram, std::span<float> slices,
                   const std::stop_token& stop = {});

  /// Gives what it takes on the device. It pins the largest piece on the host too.
  static StageMemory memory(std::size_t size, std::size_t angles, std::size_t bins);

 private:
  Queue& queue_;
  cl::Program program_;
  Pinned staged_;
  Buffer measured_, filtered_, slices_, taps_, directions_;
};

}  // namespace scatterd
