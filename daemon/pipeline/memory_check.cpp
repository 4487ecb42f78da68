#include "daemon/pipeline/memory_check.hpp"

#include <algorithm>

#include "daemon/stages/decode/encoded.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

void check_fit(const Plan& plan, const BatchLimits& budget, const DeviceInfo& device, const Tuning& tuning) {
  const FrameFormat widest{plan.description->shape, Dtype::int32};
  const std::size_t frames = budget.frames_in_batch(widest);
  std::size_t shared = plan.corrections.dark.bytes() + plan.corrections.normalization.bytes() +
                       plan.usable.bytes() + plan.corrections.variance.bytes() + plan.operands.bytes();
  std::size_t partial = 0;
  for (const Integration& integration : plan.integrations) {
    shared += integration.matrix_bytes();
    partial = std::max(partial, integration.partial_bytes(tuning, frames));
  }
  const std::size_t dense = frames * padded(widest.decoded_bytes());
  const std::size_t patterns = frames * plan.pattern_bytes();
  const std::size_t events = plan.events ? frames * plan.usable.bytes() + budget.result_bytes : 0;
  const std::size_t lane =
      budget.slot_bytes + (1 + budget.operated_bytes / 4) * dense + 2 * partial + patterns + events;

  const std::size_t total = shared + budget.lanes * lane;
  const std::size_t largest = std::max({dense, partial, patterns});
  if (total <= device.status.memory_bytes && largest <= device.largest_buffer) return;
  const auto mib = [](std::size_t bytes) { return divide_up(bytes, mebibyte); };
  throw InputError(
      "frames of {} do not fit {}, which has {} MiB and at most {} MiB in a piece: {} batches of {} frames "
      "take {} MiB each, with a piece of {} MiB, and matrices and corrections {} MiB. Lower batch.frames, "
      "batch.in_flight or limits.memory_mb, or the integrations' bins or splitting",
      to_string(widest.shape), device.status.name, mib(device.status.memory_bytes),
      mib(device.largest_buffer), budget.lanes, frames, mib(lane), mib(largest), mib(shared));
}

}  // namespace scatterd
