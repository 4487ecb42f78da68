#pragma once

#include "daemon/base/opencl/choice.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// How one device's share of `limits.memory_mb` is spent; docs/architecture.md has the whole account.
struct BatchLimits {
  BatchLimits(const Config& config, const DeviceInfo& device);

  std::size_t lanes;  ///< Batches on the device at once.
  std::size_t slots;  ///< Of pinned memory for encoded batches.
  std::size_t slot_bytes;
  std::size_t result_bytes;  ///< The largest piece of results that leaves the device at once.
  std::size_t dense_bytes;   ///< The most that a decoded batch may take, unless it is a single frame.
  std::size_t batch_frames;
  std::size_t operated_bytes;  ///< For each pixel, beside the decoded one.

  /// The most frames of this format in a batch, if their encoded bytes fit a slot too.
  std::size_t frames_in_batch(const FrameFormat& format) const;
};

}  // namespace scatterd
