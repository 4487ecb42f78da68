#include "daemon/series/account.hpp"

#include "daemon/base/log.hpp"
#include "daemon/base/utf8.hpp"
#include "daemon/pipeline/format_vote.hpp"
#include "daemon/series/series_names.hpp"

namespace scatterd {

SeriesStatus ClosedSeries::status() const {
  SeriesStatus status{series->name,    end.reason,         end.length,        end.totals,
                      end.first_error, series->file.now(), series->start_time};
  const bool is_final = status.file.stage == FileStatus::Stage::closed && series->shortfalls.are_final;
  status.bad_monitors = series->shortfalls.bad_monitors;
  if (is_final) status.verdict = verdict_of(*series, end);
  if (!is_final) status.reason.reset();
  return status;
}

Account::Account(std::shared_ptr<const Series> series, bool started)
    : series_(std::move(series)), config_(*series_->config), started_(started) {
  if (started && series_->continuation) continued_length_ = series_->announcement.frames.value_or(0);
}

// If `before` is complete and has this frame already, the frame more likely starts a new acquisition of the
// same name, whose sender skips the optional start message. Such a series waits for `series.silence_s`, as
// any other does. Otherwise the frame is a straggler, and the continuation closes after the grace.
void Account::continue_from(const ClosedSeries& before, std::uint64_t first_id) {
  continued_length_ = before.end.length;
  const bool whole = before.end.totals.done == before.end.length;
  if (!whole || first_id >= before.end.length) ending_ = CloseReason::end;
}

SeriesStatus Account::status() const {
  return {series_->name,
          std::nullopt,
          length(),
          totals_,
          first_error_,
          series_->file.now(),
          series_->start_time,
          "",
          series_->shortfalls.bad_monitors};
}

std::optional<std::uint64_t> Account::announced() const {
  return announcement().frames;
}

void Account::note_error(std::uint64_t id, std::string_view outcome, const std::string& reason) {
  constexpr std::size_t longest = 2000;  // A sender can give any text as the reason.
  const std::string shown = cut_short(reason, longest);
  log_warning("series {}: frame {} is {}: {}", shown_name(*series_), id, outcome, shown);
  if (first_error_.empty()) first_error_ = fmt::format("frame {}: {}", id, shown);
}

void Account::note_incomplete(std::uint64_t id, const std::string& reason) {
  ++series_->shortfalls.left_out;
  note_error(id, "incomplete", reason);
}

bool Account::admit(std::uint64_t id, std::size_t input) {
  active_ = true;
  inputs_.insert(input);
  ++totals_.received;
  if (series_->continuation && !started_) ++totals_.late;

  const std::optional<std::uint64_t> declared = stated_length_ ? stated_length_ : announced();
  const std::uint64_t reached = std::max(highest_, continued_length_);
  // After a restart, nothing tells how far the series had come.
  constexpr std::uint64_t most_resumed_id = std::uint64_t{1} << 32;
  const bool resumes = started_ && series_->continuation && highest_ == 0 && id < most_resumed_id;
  std::string refusal;
  if (declared && id >= *declared) {
    refusal = fmt::format("its id is past the declared length of {} frames", *declared);
  } else if (!resumes && id >= reached && id - reached >= config_.limits.id_jump) {
    refusal = fmt::format("its id is more than limits.id_jump ({}) past the highest so far",
                          config_.limits.id_jump);
  }
  if (!refusal.empty()) {
    ++totals_.refused;
    note_error(id, "refused", refusal);
    return false;
  }
  if (rows_.state(id) == FrameState::done) {
    ++totals_.duplicate;
    return false;
  }
  highest_ = std::max(highest_, id + 1);
  ++in_flight_;
  return true;
}

void Account::withdraw() {
  --totals_.received;
  if (series_->continuation && !started_) --totals_.late;
  --in_flight_;
}

std::uint64_t& Account::counter(FrameState state) {
  return state == FrameState::done      ? totals_.done
         : state == FrameState::corrupt ? totals_.corrupt
                                        : totals_.shed;
}

bool Account::settle(ReducedFrame& result) {
  active_ = true;
  --in_flight_;
  Frame& frame = result.frame;
  if (result.state == FrameState::done && format_ && !are_alike(frame.format, *format_)) {
    result.state = FrameState::corrupt;
    frame.error = why_odd(frame.format, *format_);
  }

  // Of the frames with one id, the first good one counts, or else the first; the others are duplicates.
  const FrameState before = rows_.state(frame.id);
  if (before != FrameState::missing) {
    ++totals_.duplicate;
    if (before == FrameState::done || result.state != FrameState::done) return false;
    --counter(before);
    ++(before == FrameState::corrupt ? replaced_.corrupt : replaced_.shed);
  }
  ++counter(result.state);
  rows_.set(frame.id, result.state);
  if (result.state != FrameState::done) {
    note_error(frame.id, result.state == FrameState::corrupt ? "corrupt" : "shed", frame.error);
    return true;
  }
  if (!format_) format_ = frame.format;
  if (result.bad_monitor) ++series_->shortfalls.bad_monitors;
  return true;
}

bool Account::adopt(const Announcement& announcement, std::size_t input) {
  if (started_ || inputs_.contains(input) || age_ > config_.series.grace_s) return false;
  if (series_->continuation && is_ending()) return false;
  started_ = true;
  late_announcement_ = announcement;
  return true;
}

void Account::end(std::optional<std::uint64_t> frames) {
  active_ = true;
  has_own_end_ = true;
  ending_ = CloseReason::end;
  if (!frames) return;
  const std::uint64_t reached = std::max(highest_, continued_length_);
  if (*frames > reached && *frames - reached > config_.limits.id_jump) {
    log_warning(
        "series {}: the length {} of its end is refused, as it is more than limits.id_jump past its frames",
        shown_name(*series_), *frames);
    return;
  }
  if (*frames < highest_) {
    log_warning("series {}: its end says {} frames, but frame {} came before that and is kept",
                shown_name(*series_), *frames, highest_ - 1);
  }
  stated_length_ = frames;
}

void Account::give_up(CloseReason reason, bool at_once) {
  if (!ending_) ending_ = reason;
  closes_at_once_ |= at_once;
  active_ |= !at_once;
}

void Account::tick(double now) {
  if (!opened_) opened_ = now;
  if (std::exchange(active_, false)) last_active_ = now;
  age_ = now - *opened_;
  quiet_for_ = now - last_active_;
}

std::optional<SeriesEnd> Account::outcome() const {
  if (in_flight_ > 0) return std::nullopt;
  const std::uint64_t missing = length() - totals_.done - totals_.corrupt - totals_.shed;
  const bool whole = has_own_end_ && missing == 0;
  // After an end message that states no length, more frames may be on their way, unless all the announced
  // frames have come.
  const bool certain = whole && (stated_length_ || announced() == length());
  const double timeout_s = ending_ ? config_.series.grace_s : config_.series.silence_s;
  if (!certain && !closes_at_once_ && (active_ || quiet_for_ < timeout_s)) return std::nullopt;

  SeriesEnd end{whole ? CloseReason::complete : ending_.value_or(CloseReason::silence), length(), totals_,
                first_error_, late_announcement_};
  end.totals.missing = missing;
  end.totals.not_taken = std::max(announced().value_or(0), length()) - length();
  return end;
}

}  // namespace scatterd
