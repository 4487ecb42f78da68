#include "daemon/series/joining/joined_series.hpp"

#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/series/series_names.hpp"

namespace scatterd {
namespace {

/// A detector that has had nothing to read for so long after the others' ends has not taken part.
constexpr double absent_after_s = 0.2;

std::vector<std::string> names_of(const std::vector<JoinedDetector*>& detectors) {
  std::vector<std::string> names(detectors.size());
  std::ranges::transform(detectors, names.begin(), &JoinedDetector::name);
  return names;
}

double idle_between(const JoinerTime& since, const JoinerTime& now, const JoinedDetector& detector) {
  return now.idle_s[detector.index] - since.idle_s[detector.index];
}

}  // namespace

JoinedSeries::JoinedSeries(std::uint64_t number, const std::shared_ptr<PatternRevision>& revision,
                           const std::vector<JoinedDetector*>& detectors, Ledger& ledger,
                           std::shared_ptr<std::atomic<std::size_t>> bytes_out)
    : number_(number),
      revision_(revision),
      ledger_(ledger),
      seats_(detectors.size()),
      maker_(revision, names_of(detectors), std::move(bytes_out)) {
  for (std::size_t i = 0; i < detectors.size(); ++i) seats_[i].detector = detectors[i];
}

void JoinedSeries::Seat::hold(DetectorPart part) {
  const std::uint64_t id = part.result.frame.id;
  ++detector->held_parts;
  detector->held_bytes += part.bytes();
  held.emplace(id, std::move(part));
}

std::optional<DetectorPart> JoinedSeries::Seat::let_go(std::uint64_t id) {
  auto found = held.extract(id);
  if (!found) return std::nullopt;
  --detector->held_parts;
  detector->held_bytes -= found.mapped().bytes();
  return std::move(found.mapped());
}

const JoinedSeries::Seat& JoinedSeries::first_seated() const {
  return *std::ranges::find_if(seats_, [](const Seat& seat) { return !!seat.series; });
}

bool JoinedSeries::takes(std::size_t seat, const Series& series) const {
  const Series& first = *first_seated().series;
  if (seats_[seat].series || series.continuation != first.continuation) return false;
  if (revision_->settings.pairs_by_name) return series.name == first.name;
  const std::optional<std::uint64_t>&mine = first.announcement.frames, &theirs = series.announcement.frames;
  return (!mine || !theirs || mine == theirs) &&
         series.start_time < seats_[seat].absent_since.value_or(HUGE_VAL);
}

bool JoinedSeries::is_resumed_by(std::size_t seat, const Series& series) const {
  const Seat& own = seats_[seat];
  return series.continuation && own.end && own.end->reason == CloseReason::aborted &&
         own.series->name == series.name && own.held.empty();
}

void JoinedSeries::seat(std::size_t seat, std::shared_ptr<const Series> series) {
  maker_.set_series(seat, series);
  seats_[seat].series = std::move(series);
  seats_[seat].end.reset();
  seats_[seat].is_passed_over = false;
}

void JoinedSeries::pass_over(std::size_t seat) {
  if (seats_[seat].series) return;
  seats_[seat].is_passed_over = true;
  seats_[seat].absent_since = 0;
}

bool JoinedSeries::is_complete(std::uint64_t id) const {
  return std::ranges::none_of(seats_, [&](const Seat& seat) { return seat.is_awaited_for(id); });
}

// A corrupt or shed frame counts as its detector's answer, but a good copy replaces it while the row waits.
void JoinedSeries::add(std::size_t seat, DetectorPart part) {
  Seat& own = seats_[seat];
  const std::uint64_t id = part.result.frame.id;
  own.length = std::max(own.length, id + 1);
  last_news_ = part.since;
  if (!first_frame_) first_frame_ = part.since;
  if (gone_.state(id) == FrameState::done) {
    ++late_;
    return log_warning("series {}: frame {} is too late for its row of {}", shown_name(*own.series), id,
                       revision_->integration().name);
  }
  own.detector->is_stalled = false;
  own.let_go(id);
  own.hold(std::move(part));
  if (is_complete(id)) release(id);
}

void JoinedSeries::end(std::size_t seat, const SeriesEnd& end, std::shared_ptr<const JoinerTime> time) {
  seats_[seat].end = end;
  last_news_ = std::move(time);
  for (Seat& other : seats_) {
    for (auto next = other.held.begin(); next != other.held.end();) {
      if (const std::uint64_t id = next++->first; is_complete(id)) release(id);
    }
  }
}

std::optional<std::uint64_t> JoinedSeries::first_held(std::size_t seat) const {
  const std::map<std::uint64_t, DetectorPart>& held = seats_[seat].held;
  return held.empty() ? std::nullopt : std::optional(held.begin()->first);
}

std::vector<JoinedDetector*> JoinedSeries::awaited(std::uint64_t id) const {
  std::vector<JoinedDetector*> detectors;
  for (const Seat& seat : seats_) {
    if (seat.is_awaited_for(id)) detectors.push_back(seat.detector);
  }
  return detectors;
}

void JoinedSeries::release(std::uint64_t id) {
  JoinedRow& row = released_.emplace_back(JoinedRow{id});
  bool is_done = false;
  for (Seat& seat : seats_) {
    const std::optional<DetectorPart>& part = row.parts.emplace_back(seat.let_go(id));
    is_done |= part && part->result.state == FrameState::done;
  }
  if (is_done) gone_.set(id, FrameState::done);
}

/// A detector that is only behind, with frames waiting in its sockets, is waited for as long as it gives
/// results or holds nobody up. So back-pressure does not turn into rows that lack it.
bool JoinedSeries::has_waited_for(Seat& seat, std::uint64_t id, const JoinerTime& since,
                                  const RowPatience& patience) {
  const auto& [time, timeout_s, holds_somebody_up] = patience;
  JoinedDetector& detector = *seat.detector;
  if (time.now - since.now < timeout_s) return false;
  if (seat.length > id || seat.is_passed_over) return true;
  const bool is_silent = time.now - detector.heard_at >= timeout_s;
  if (idle_between(since, time, detector) < timeout_s && !(is_silent && holds_somebody_up)) return false;
  if (!std::exchange(detector.is_stalled, true))
    log_warning("{} has waited {} s for {}, and goes on without it", revision_->integration().name, timeout_s,
                detector.name);
  return true;
}

/// Detectors that take frames together are all started before the first frame.
void JoinedSeries::note_absences(const JoinerTime& time) {
  const bool have_all_ended =
      std::ranges::none_of(seats_, [](const Seat& seat) { return seat.series && !seat.end; });
  for (Seat& seat : seats_) {
    if (seat.series || seat.absent_since) continue;
    if ((first_frame_ && idle_between(*first_frame_, time, *seat.detector) >= timeout_s()) ||
        (have_all_ended && idle_between(*last_news_, time, *seat.detector) >= absent_after_s))
      seat.absent_since = unix_time();
  }
}

void JoinedSeries::time_out(const RowPatience& patience) {
  note_absences(patience.time);
  const auto has_waited = [&](std::uint64_t id, const JoinerTime& since) {
    return std::ranges::all_of(seats_, [&](Seat& seat) {
      return !seat.is_awaited_for(id) || has_waited_for(seat, id, since, patience);
    });
  };
  for (Seat& seat : seats_) {
    for (auto next = seat.held.begin(); next != seat.held.end();) {
      const auto& [id, part] = *next++;
      if (has_waited(id, *part.since)) release(id);
    }
  }
  std::optional<std::uint64_t> ended_at;
  for (const Seat& seat : seats_) {
    if (seat.end) ended_at = std::max(ended_at.value_or(0), seat.end->length);
  }
  // A detector that has gone on past the others' ends is not the one that has stalled.
  if (!ended_at || held_parts() > 0 ||
      std::ranges::any_of(seats_, [&](const Seat& seat) { return seat.length > *ended_at; }))
    return;
  has_given_up_ = has_waited(*ended_at, *last_news_);
}

void JoinedSeries::give_up() {
  for (const Seat& seat : seats_) {
    while (!seat.held.empty()) release(seat.held.begin()->first);
  }
  has_given_up_ = true;
}

/// The series takes its name, its `meta` and its file's name from the first of its detectors.
void JoinedSeries::open() {
  const Series& first = *first_seated().series;
  Announcement announcement = first.announcement;
  for (const Seat& seat : seats_) {
    const std::optional<std::uint64_t> frames =
        seat.series ? seat.series->announcement.frames : announcement.frames;
    announcement.frames =
        frames && announcement.frames ? std::max(frames, announcement.frames) : std::nullopt;
  }
  opened_ = ledger_.open_joined(first, std::move(announcement), revision_->config);
}

/// The series has had its end if that of any detector has.
SeriesEnd JoinedSeries::joint_end() const {
  SeriesEnd end{.reason = CloseReason::shutdown};
  for (const Seat& seat : seats_) {
    end.length = std::max({end.length, seat.length, seat.end ? seat.end->length : 0});
    if (seat.end) end.reason = std::min(end.reason, seat.end->reason);
  }
  if (const auto& own = first_seated().end) end.late_announcement = own->late_announcement;
  return end;
}

// The series opens as late as it can, so that its name does not depend on which detector is the quickest.
bool JoinedSeries::hand_over() {
  const bool is_over =
      has_given_up_ || std::ranges::all_of(seats_, [](const Seat& seat) { return !!seat.end; });
  const bool has_all = std::ranges::all_of(seats_, [](const Seat& seat) { return !!seat.series; });
  if (!opened_ && !has_all && !is_over && released_.empty()) return false;
  if (!opened_) open();
  const auto& [number, series] = opened_.value();
  std::vector<JoinedRow> all = std::exchange(released_, {});
  for (std::span rows(all); !rows.empty();) ledger_.record_joined(number, maker_.make(series, rows), 0);
  if (late_ > 0) ledger_.record_joined(number, {}, std::exchange(late_, 0));
  if (is_over) ledger_.close_joined(number, joint_end());
  return is_over;
}

std::size_t JoinedSeries::held_parts() const {
  std::size_t parts = 0;
  for (const Seat& seat : seats_) parts += seat.held.size();
  return parts;
}

}  // namespace scatterd
