#include "daemon/series/frame_submitter.hpp"

#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/pipeline/series_planner.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

/// Reads the frame into a copy, which `begins_again` may need. A source can give a frame only once, so the
/// caller must take the bytes from that copy too.
std::shared_ptr<const FrameSubmitter::Dissenter> FrameSubmitter::keep_dissenter(const ArrivingFrame& arriving,
                                                                                std::uint64_t series,
                                                                                const Frame& ordered) {
  const auto copy =
      std::make_shared<Dissenter>(Dissenter{series, ordered, std::vector<std::uint8_t>(arriving.bytes)});
  arriving.fill(copy->bytes);
  const std::lock_guard lock(mutex_);
  return dissenter_ = copy;
}

/// A series' file takes its layout from the first frame, which has turned out to be the odd one. This ends
/// the series and submits the others to a continuation, and returns true, unless the series is ending.
bool FrameSubmitter::begins_again(const ArrivingFrame& arriving, const Ledger::Admission& admission) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Dissenter> other = std::exchange(dissenter_, nullptr);
  lock.unlock();
  if (!ledger_.begin_again(admission.series)) return false;
  const FrameFormat& format = arriving.frame.format;
  log_warning(
      "series {}: its first frame differs from the next two, which are {} of {}; it goes on in a "
      "continuation",
      quoted_text(arriving.series), to_string(format.shape), name_of(format.dtype));
  admission.planner->forget_first_frame();
  if (other && other->series == admission.series) {
    const Fill copy = [&](std::span<std::uint8_t> place) { copy_bytes(other->bytes, place.data()); };
    submit({arriving.series, other->frame, *admission.value_names, arriving.has_monitor, other->bytes.size(),
            copy, arriving.input});
  }
  submit(arriving);
  return true;
}

void FrameSubmitter::submit(const ArrivingFrame& arriving) {
  const Frame& frame = arriving.frame;
  const std::optional<Ledger::Admission> admission = ledger_.admit(
      arriving.series, frame.id, arriving.input, frame.error.empty() ? &arriving.value_names : nullptr);
  if (!admission) return;
  SeriesPlanner& planner = *admission->planner;
  const Config& own = *planner.config();
  if (arriving.has_monitor) planner.has_monitor = true;
  const bool needs_monitor = !own.has_late_monitor() && (own.corrections.monitor || planner.has_monitor);
  Batch::Member member{admission->series, frame, needs_monitor, own.write && own.write->frames,
                       own.corrections.least_monitor};
  member.frame.data = {};
  if (std::isnan(frame.time)) member.frame.time = unix_time();
  if (!arriving.value_names.empty() && arriving.value_names != *admission->value_names)
    member.frame.values =
        rearranged(frame.values, arriving.value_names, *admission->value_names, arriving.series);
  FrameState state = FrameState::corrupt;
  try {
    if (frame.error.empty()) {
      check_encoded_size(frame.format, arriving.bytes);
      const std::size_t device = pipelines_.choose();
      Batcher& batcher = pipelines_[device].batcher;
      const BatchSpec spec = planner.spec_for(device, format_on_device(frame.format), arriving.bytes);
      // Only a daemon may split a series. Any other caller expects one file.
      using Outcome = FormatVote::Outcome;
      const Outcome vote = config_.inputs.empty() ? Outcome::none : planner.formats.count(frame.format);
      if (vote == Outcome::outvotes && begins_again(arriving, *admission)) return;
      const std::shared_ptr<const Dissenter> copy =
          vote == Outcome::dissents ? keep_dissenter(arriving, admission->series, member.frame) : nullptr;
      const auto fill_and_check = [&](std::span<std::uint8_t> place) {
        if (copy) {
          copy_bytes(copy->bytes, place.data());
        } else {
          arriving.fill(place);
        }
        markers_.offer(frame.format, spec.validity, place);
      };
      if (batcher.add(spec, member, arriving.bytes, std::cref(fill_and_check), config_.overload)) {
        if (admission->ending) batcher.hurry();
        return;
      }
      member.frame.error = "the pipeline is full";
      state = FrameState::shed;
    }
  } catch (const InputError& error) {
    member.frame.error = error.what();
  } catch (const std::exception& error) {  // The frame is not at fault; memory for its plan may be short.
    member.frame.error = error.what();
    state = FrameState::shed;
  }
  ledger_.settle(admission->series, {.frames = {{.frame = std::move(member.frame), .state = state}}});
}

}  // namespace scatterd
