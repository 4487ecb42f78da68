#pragma once

#include "daemon/base/opencl/queue.hpp"
#include "daemon/stages/device_data.hpp"

namespace scatterd {

/// A bit for each pixel that is 0 in `mask`.
std::vector<std::uint32_t> usable_bits(const std::vector<std::uint8_t>& mask);

/// A bit for each event of a batch, and their number in each tile; see kernels/events/events.cl.
struct EventBitmap {
  /// These queue the work.
  void set(Queue& queue, const DenseFrames& frames, const Validity& validity, double threshold,
           const Buffer& usable);
  void keep_peaks(Queue& queue, const DenseFrames& frames, const Validity& validity,
                  const PeakCuts& peaks) const;

  Buffer bits, tile_events;
  std::uint32_t words = 0, tiles = 0;  ///< In each frame.
};

}  // namespace scatterd
