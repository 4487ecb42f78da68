#include "daemon/pipeline/batch_limits.hpp"

#include <algorithm>

#include "daemon/stages/decode/encoded.hpp"

namespace scatterd {

// The kernels count a slot's bytes in 31 bits, and a batch's pixels in 32. A CPU device's memory is the
// host's, so there the decoded batches and a copy of each slot come out of the budget too.
BatchLimits::BatchLimits(const Config& config, const DeviceInfo& device) : batch_frames(config.batch.frames) {
  const std::size_t memory = config.limits.memory_mb * mebibyte / config.all_devices().size();
  const bool cpu = device.is_cpu();
  operated_bytes = config.has_users_kernel() ? 8 : config.dtype_after(Dtype::uint8) != Dtype::uint8 ? 4 : 0;
  lanes = config.batch.in_flight.value_or(cpu ? 2 : 3);
  slots = lanes + 2;
  slot_bytes = std::min({memory * (cpu ? 5 : 12) / 32 / slots, device.largest_buffer / 2, 2047 * mebibyte});
  result_bytes = std::min(memory * 3 / (cpu ? 128 : 64) / lanes, 256 * mebibyte);
  dense_bytes = std::min(cpu ? memory * 10 / 32 / lanes : 4095 * mebibyte,
                         std::min(device.largest_buffer, 4095 * mebibyte));
}

std::size_t BatchLimits::frames_in_batch(const FrameFormat& format) const {
  return std::clamp<std::size_t>(
      dense_bytes / padded(format.decoded_bytes() + format.shape.pixels() * operated_bytes), 1, batch_frames);
}

}  // namespace scatterd
