#include "daemon/pipeline/memory_check.hpp"

#include <algorithm>

#include "daemon/stages/decode/encoded.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

void check_fit(const Plan& plan, const BatchLimits& limits, const DeviceInfo& device) {
  const FrameFormat widest{plan.description->shape, Dtype::int32};
  const std::size_t frames = limits.frames_in_batch(widest);
  const std::size_t dense = frames * padded(widest.decoded_bytes());
  const auto& [dark, normalization, variance] = plan.pixels.corrections;
  std::size_t shared = plan.pixels.usable.bytes() + dark.bytes() + normalization.bytes() + variance.bytes();
  std::size_t working = limits.slot_bytes + (1 + limits.operated_bytes / 4) * dense, largest = dense;
  std::vector<const Stage*> stages = plan.dense_steps;
  if (plan.shortcut) stages.push_back(plan.shortcut.get());
  for (const Stage* stage : stages) {
    const StageMemory memory = stage->memory(frames);
    shared += memory.shared;
    working += memory.working;
    largest = std::max(largest, memory.largest);
  }
  for (const ColumnGroup& group : plan.columns(widest.dtype)) {
    working += frames * group.record_bytes();
    largest = std::max(largest, frames * group.record_bytes());
  }
  const std::size_t total = shared + limits.workers * working;
  if (total <= device.status.memory_bytes && largest <= device.largest_buffer) return;
  const auto mib = [](std::size_t bytes) { return divide_up(bytes, mebibyte); };
  throw InputError(
      "frames of {} do not fit {}, which has {} MiB and at most {} MiB in a piece: {} batches of {} frames "
      "take {} MiB each, with a piece of {} MiB, and matrices and corrections {} MiB. Lower batch.frames, "
      "batch.in_flight or limits.memory_mb, or the integrations' bins or splitting",
      to_string(widest.shape), device.status.name, mib(device.status.memory_bytes),
      mib(device.largest_buffer), limits.workers, frames, mib(working), mib(largest), mib(shared));
}

}  // namespace scatterd
