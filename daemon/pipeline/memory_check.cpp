#include "daemon/pipeline/memory_check.hpp"

#include <algorithm>

#include "daemon/stages/analysis.hpp"
#include "daemon/stages/decode/encoded.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// The memory of a plan's batches, for frames of one type on one route.
class BatchMemory {
 public:
  BatchMemory(const Plan& plan, const BatchLimits& limits, const DeviceInfo& device, Dtype sent)
      : plan_(plan), limits_(limits), device_(device), format_{plan.description->shape, sent} {}

  /// Gives the most frames that fit, but at least one.
  std::size_t most_frames(bool takes_shortcut) const {
    std::size_t fitting = 1, too_many = limits_.frames_in_batch(format_, takes_shortcut) + 1;
    while (too_many - fitting > 1) {
      const std::size_t middle = (fitting + too_many) / 2;
      (fits_device(middle) && fits_host(middle, takes_shortcut) ? fitting : too_many) = middle;
    }
    return fitting;
  }

  void check_one_frame_fits() const {
    if (fits_device(1)) return;
    const auto mib = [](std::size_t bytes) { return divide_up(bytes, mebibyte); };
    const StageMemory memory = needed(1);
    throw InputError(
        "frames of {} do not fit {}, which has {} MiB and at most {} MiB in a piece: {} batches of one frame "
        "take {} MiB each, with a piece of {} MiB, and matrices, corrections and correlators {} MiB. Lower "
        "batch.in_flight or limits.memory_mb, the integrations' bins or splitting, or xpcs.levels",
        to_string(format_.shape), device_.status.name, mib(device_.status.memory_bytes),
        mib(device_.largest_buffer), limits_.workers, mib(limits_.slot_bytes + memory.working),
        mib(memory.largest), mib(memory.shared));
  }

 private:
  std::size_t dense_bytes(std::size_t frames) const {
    return frames * padded(format_.decoded_bytes() + format_.shape.pixels() * limits_.operated_bytes);
  }

  /// A worker keeps the buffers of both routes, since a series may take either.
  StageMemory needed(std::size_t frames) const {
    const auto& [dark, normalization, variance] = plan_.pixels.corrections;
    StageMemory all{plan_.pixels.usable.bytes() + dark.bytes() + normalization.bytes() + variance.bytes(),
                    dense_bytes(frames), frames * padded(format_.decoded_bytes())};
    std::vector<const Stage*> stages = plan_.dense_steps;
    if (plan_.shortcut) stages.push_back(plan_.shortcut.get());
    if (const auto& analysis = plan_.description->analysis) {
      for (const Analysis::Step& step : analysis->steps) stages.push_back(step.stage.get());
    }
    for (const Stage* stage : stages) {
      const StageMemory memory = stage->memory(frames);
      all.shared += memory.shared;
      all.working += memory.working;
      all.largest = std::max(all.largest, memory.largest);
    }
    for (const ColumnGroup& group : plan_.columns(format_.dtype)) {
      all.working += frames * group.record_bytes();
      all.largest = std::max(all.largest, frames * group.record_bytes());
    }
    return all;
  }

  bool fits_device(std::size_t frames) const {
    const StageMemory memory = needed(frames);
    return memory.shared + limits_.workers * (limits_.slot_bytes + memory.working) <=
               device_.status.memory_bytes &&
           memory.largest <= device_.largest_buffer;
  }

  /// A CPU's memory is the host's. What the stages need for a single frame is fixed, so it is not counted.
  bool fits_host(std::size_t frames, bool takes_shortcut) const {
    const std::size_t growth = needed(frames).working + dense_bytes(1) - needed(1).working;
    return !device_.is_cpu() || growth - (takes_shortcut ? dense_bytes(frames) : 0) <= limits_.dense_bytes;
  }

  const Plan& plan_;
  const BatchLimits& limits_;
  const DeviceInfo& device_;
  FrameFormat format_;
};

}  // namespace

void fit_batches(Plan& plan, const BatchLimits& limits, const DeviceInfo& device) {
  for (const auto& [sent, columns] : plan.description->columns) {
    const BatchMemory memory(plan, limits, device, sent);
    memory.check_one_frame_fits();
    plan.batch_frames[sent] = {memory.most_frames(false), memory.most_frames(true)};
  }
}

}  // namespace scatterd
