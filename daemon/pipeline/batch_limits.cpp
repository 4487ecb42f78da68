#include "daemon/pipeline/batch_limits.hpp"

#include <algorithm>

#include "daemon/config/memory_budget.hpp"
#include "daemon/stages/decode/encoded.hpp"

namespace scatterd {

// The kernels count a slot's bytes in 31 bits, and a batch's pixels in 32.
BatchLimits::BatchLimits(const Config& config, const DeviceInfo& device) : batch_frames(config.batch.frames) {
  const bool cpu = device.is_cpu();
  shortcut_frames = cpu ? batch_frames : config.batch.sparse_frames.value_or(batch_frames);
  const MemoryBudget::DeviceShares shares =
      MemoryBudget(config.limits).for_device(cpu, config.all_devices().size());
  operated_bytes = config.has_users_kernel() ? 8 : config.dtype_after(Dtype::uint8) != Dtype::uint8 ? 4 : 0;
  workers = config.batch.in_flight.value_or(cpu ? 2 : 3);
  slots = workers + 2;
  slot_bytes = std::min({shares.slots / slots, device.largest_buffer / 2, 2047 * mebibyte});
  // A worker has two large blocks for results, and small ones that together make a third.
  result_bytes = std::min(shares.results / 3 / workers, 256 * mebibyte);
  dense_bytes = std::min(device.largest_buffer, 4095 * mebibyte);
  if (cpu) dense_bytes = std::min(dense_bytes, shares.decoded_frames / workers);
}

std::size_t BatchLimits::frames_in_batch(const FrameFormat& format, bool takes_shortcut) const {
  return std::clamp<std::size_t>(
      dense_bytes / padded(format.decoded_bytes() + format.shape.pixels() * operated_bytes), 1,
      takes_shortcut ? shortcut_frames : batch_frames);
}

}  // namespace scatterd
