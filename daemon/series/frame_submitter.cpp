#include "daemon/series/frame_submitter.hpp"

#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/pipeline/series_planner.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

/// A series' file takes its layout from the first frame. If that frame turns out to be the odd one, this ends
/// the series and submits the others to a continuation, and returns true.
bool FrameSubmitter::begins_again(const ArrivingFrame& arriving, const Ledger::Admission& admission,
                                  const Frame& ordered) {
  const FormatVote::Outcome outcome = admission.planner->formats.count(ordered.format);
  if (outcome == FormatVote::Outcome::none) return false;
  std::optional<Dissenter> other;
  if (outcome == FormatVote::Outcome::dissents) {
    other = {admission.series, ordered, std::vector<std::uint8_t>(arriving.bytes)};
    arriving.fill(other->bytes);
  }
  std::unique_lock lock(mutex_);
  other.swap(dissenter_);
  lock.unlock();
  if (outcome == FormatVote::Outcome::dissents || !ledger_.begin_again(admission.series)) return false;
  log_warning(
      "series {}: its first frame differs from the next two, which are {} of {}; it goes on in a "
      "continuation",
      quoted_text(arriving.series), to_string(ordered.format.shape), name_of(ordered.format.dtype));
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
      if (!config_.inputs.empty() && begins_again(arriving, *admission, member.frame)) return;
      const auto fill_and_check = [&](std::span<std::uint8_t> place) {
        arriving.fill(place);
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
