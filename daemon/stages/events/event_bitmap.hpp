#pragma once

#include "daemon/base/opencl/queue.hpp"
#include "daemon/stages/device_data.hpp"

namespace scatterd {

/// Gives a bit for each pixel, which is set where `mask` is 0.
std::vector<std::uint32_t> usable_bits(const std::vector<std::uint8_t>& mask);

/// A bit for each event of a batch, and their number in each tile; see kernels/events/events.cl.
struct EventBitmap {
  /// `set` marks the events, and `keep_peaks` clears those that are not peaks. Both only queue their kernels.
  void set(Queue& queue, const DenseFrames& frames, const Validity& validity, double threshold,
           const Buffer& usable);
  void keep_peaks(Queue& queue, const DenseFrames& frames, const Validity& validity,
                  const PeakCuts& peaks) const;

  Buffer bits, tile_events;
  std::uint32_t words = 0, tiles = 0;  ///< The numbers of 32-bit words and of tiles in each frame.
};

}  // namespace scatterd
