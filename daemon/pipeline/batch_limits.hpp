#pragma once

#include "daemon/base/opencl/choice.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// How large batches and their buffers are on one device, given its share of the MemoryBudget.
struct BatchLimits {
  BatchLimits(const Config& config, const DeviceInfo& device);

  std::size_t workers;  ///< The number of batches on the device at once.
  std::size_t slots;
  std::size_t slot_bytes;
  std::size_t result_bytes;  ///< The most results that leave the device at once.
  std::size_t dense_bytes;   ///< The most that a decoded batch may take, unless it is a single frame.
  std::size_t batch_frames, shortcut_frames;
  std::size_t operated_bytes;  ///< What the operations need for each pixel, beside the decoded one.

  /// Gives the most frames of this format in a batch, if their encoded bytes fit a slot too.
  std::size_t frames_in_batch(const FrameFormat& format, bool takes_shortcut = false) const;
};

}  // namespace scatterd
