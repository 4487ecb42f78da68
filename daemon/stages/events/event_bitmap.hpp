#pragma once

#include "daemon/base/opencl/queue.hpp"
#include "daemon/stages/device_data.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// Gives a bit for each pixel, which is set where `mask` is 0.
std::vector<std::uint32_t> usable_bits(const std::vector<std::uint8_t>& mask);

/// Gives the most events that a frame may have. One with more is past `max_fill`, and lists none.
inline std::uint32_t most_events(const EventsConfig& config, Shape shape) {
  return static_cast<std::uint32_t>(config.max_fill.value_or(1) * static_cast<double>(shape.pixels()));
}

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
