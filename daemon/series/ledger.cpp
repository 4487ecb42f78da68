#include "daemon/series/ledger.hpp"

#include <algorithm>

#include "daemon/base/log.hpp"
#include "daemon/calibration/sample_angles.hpp"
#include "daemon/outputs/value_names.hpp"
#include "daemon/series/series_names.hpp"

namespace scatterd {
namespace {

void log_closed(const Series& series, const SeriesEnd& end) {
  std::string counts;
  end.totals.each([&](std::string_view name, std::uint64_t count) {
    if (count > 0 && name != "received") counts += fmt::format(", {} {}", count, name);
  });
  log_at(end.totals.done == end.length && end.totals.refused == 0 ? Severity::info : Severity::warning,
         "series {} is closed ({}): {} frames{}", shown_name(series), name_of(end.reason), end.length,
         counts);
}

}  // namespace

Ledger::Ledger(const Config& config, SinkDispatcher& dispatcher, MakeTerms make_terms,
               std::function<void()> hurry)
    : config_(config),
      make_terms_(std::move(make_terms)),
      hurry_(std::move(hurry)),
      dispatcher_(&dispatcher) {}

void Ledger::divert(SinkDispatcher& dispatcher) {
  const std::lock_guard lock(mutex_);
  dispatcher_ = &dispatcher;
  is_diverted_ = true;
}

Ledger::Place Ledger::find(const std::string& name) {
  const auto number = numbers_.find(name);
  return number == numbers_.end() ? open_.end() : open_.find(number->second);
}

/// At `limits.open_series`, this closes a series that is only waiting out its grace. Returns false if there
/// is none.
bool Ledger::make_room(const std::string& name) {
  if (numbers_.size() < config_.limits.open_series) return true;
  for (auto place = open_.begin(); place != open_.end(); ++place) {
    if (!place->second.account.is_ending() || find(place->second.account.series()->name) != place) continue;
    give_up(place, CloseReason::end, true);
    return true;
  }
  log_error("series {} is refused: {} series are open already (limits.open_series)", quoted_text(name),
            numbers_.size());
  return false;
}

Ledger::Place Ledger::open(const std::string& name, std::optional<Announcement> announcement, Terms terms,
                           bool resumed, double start_time) {
  if (!make_room(name)) return open_.end();
  const bool started = announcement.has_value();
  auto series = std::make_shared<Series>();
  series->name = name;
  series->announcement = std::move(announcement).value_or(Announcement());
  series->start_time = start_time;
  series->continuation = resumed || (!started && history_.find(name) != nullptr);
  series->config = std::move(terms.config);
  numbers_[name] = ++opened_;
  // A joined series opens some time after its start, and must not take a name that was given since.
  const bool is_detectors = make_terms_ != nullptr;
  const bool named = !next_file_.empty() && named_series_ == 0 && !series->continuation &&
                     (is_detectors || start_time >= named_at_);
  if (named) {
    series->announcement.file = next_file_;
    named_series_ = opened_;
  }
  series->announcement.file = file_for_detector(*series->config, series->announcement.file);
  if (!config_.write) series->file.set({.stage = FileStatus::Stage::closed});
  dispatcher_->post([series](ResultSink& sink) { sink.opened(series); });
  const auto value_names = std::make_shared<const ValueNames>(series->config->values);
  return open_.emplace(opened_, Open{Account(series, started), std::move(terms.planner), named, value_names})
      .first;
}

void Ledger::give_up(Place place, CloseReason reason, bool at_once) {
  Account& account = place->second.account;
  account.give_up(reason, at_once);
  if (at_once && find(account.series()->name) == place) numbers_.erase(account.series()->name);
  close_if_over(place);
}

void Ledger::close_if_over(Place place) {
  const Account& account = place->second.account;
  std::optional<SeriesEnd> end = account.outcome();
  if (!end) return;
  if (place->second.named && end->late_announcement) end->late_announcement->file.clear();
  const std::shared_ptr<const Series> series = account.series();
  Totals totals = end->totals;
  if (!account.owns_missing_rows()) totals.missing = 0;
  closed_totals_ += totals;
  closed_replaced_ += account.replaced();
  log_closed(*series, *end);
  if (!is_diverted_) series->shortfalls.are_final = true;
  dispatcher_->post([series, end = *end](ResultSink& sink) { sink.closed(series, end); });
  history_.add({series, *end});
  verdicts_.add({series, *end});
  if (place->first == named_series_) closed_named_series_ = {series, *end};
  if (find(series->name) == place) numbers_.erase(series->name);
  open_.erase(place);
}

void Ledger::start(const StartMessage& message, Terms terms, std::size_t input) {
  Announcement announcement{message.meta, message.file, message.frames};
  if (message.detector) {
    announcement.frame_time = message.detector->frame_time;
    announcement.count_time = message.detector->count_time;
  }
  const std::lock_guard lock(mutex_);
  const auto same = find(message.series);
  // Jungfraujoch sends the start of a series on each of its sockets.
  if (message.detector && same != open_.end() && !same->second.started_on.empty() &&
      same->second.started_on.insert(input).second)
    return;
  const auto adopts = [&](Account& account) {
    Announcement own = announcement;
    own.file = file_for_detector(*account.series()->config, own.file);
    return account.adopt(own, input);
  };
  if (same != open_.end() && adopts(same->second.account)) {
    if (message.detector) {
      log_warning("series {}: frames overtook its start, so the detector's mask and saturation are not used",
                  quoted_text(message.series));
    }
    if (angles_in(message, *same->second.account.series()->config).any())
      log_error("series {}: frames overtook its start, so it has the config's angles",
                quoted_text(message.series));
    close_if_over(same);
    return;
  }
  if (same != open_.end()) give_up(same, CloseReason::aborted, true);
  // A detector takes one series at a time, so its start message ends all others. With several inputs they get
  // their grace, since their frames may still be coming on another input.
  for (auto next = open_.begin(); message.detector && next != open_.end();) {
    const auto place = next++;
    if (!place->second.account.is_ending()) give_up(place, CloseReason::aborted, config_.inputs.size() <= 1);
  }
  const auto opened = open(message.series, std::move(announcement), std::move(terms), message.resumed);
  if (opened != open_.end() && !message.resumed) opened->second.started_on.insert(input);
}

void Ledger::end(const EndMessage& message) {
  const std::lock_guard lock(mutex_);
  auto place = find(message.series);
  if (place == open_.end()) {
    if (history_.find(message.series) != nullptr) {
      log_warning("series {} is closed already, so its end changes nothing", quoted_text(message.series));
      return;
    }
    if ((place = open(message.series, std::nullopt, make_terms_(message.series))) == open_.end()) return;
  }
  place->second.account.end(message.frames);
  close_if_over(place);
}

std::optional<Ledger::Admission> Ledger::admit(const std::string& name, std::uint64_t id, std::size_t input,
                                               const ValueNames* offered) {
  std::unique_lock lock(mutex_);
  auto place = find(name);
  for (; place != open_.end() && place->second.account.may_be_whole(); place = find(name)) {
    hurry_();
    settled_.wait_for(lock, std::chrono::milliseconds(10));
  }
  if (place == open_.end()) {
    if ((place = open(name, std::nullopt, make_terms_(name))) == open_.end()) {
      closed_totals_ += {.received = 1, .refused = 1};
      return std::nullopt;
    }
    if (const ClosedSeries* before = history_.find(name)) {
      log_warning("series {} is closed, so its late frames go to a continuation", quoted_text(name));
      place->second.account.continue_from(*before, id);
    }
  }
  Open& open = place->second;
  if (!open.account.admit(id, input)) return std::nullopt;
  if (offered != nullptr && !std::exchange(open.has_further_values, true)) {
    const Series& series = *open.account.series();
    series.further_values = further_values_for(series, *offered);
    open.value_names = std::make_shared<const ValueNames>(given_names_of(series));
  }
  return Admission{place->first, open.planner, open.account.is_ending(), open.value_names};
}

bool Ledger::begin_again(std::uint64_t series) {
  const std::lock_guard lock(mutex_);
  const auto place = open_.find(series);
  Account& account = place->second.account;
  if (account.is_ending()) return false;
  const std::string name = account.series()->name;
  Announcement announcement = account.announcement();
  Terms terms{account.series()->config, place->second.planner};
  account.withdraw();
  give_up(place, CloseReason::aborted, true);
  open(name, std::move(announcement), std::move(terms), true);
  if (named_series_ == series) {
    named_series_ = opened_;
    closed_named_series_.reset();
  }
  return true;
}

void Ledger::settle(std::uint64_t series, SeriesResults results) {
  const std::lock_guard lock(mutex_);
  const auto place = open_.find(series);
  Account& account = place->second.account;
  std::vector<ReducedFrame> changed;
  changed.reserve(results.frames.size());
  const GroupResults* events = results.find("events");
  const ColumnView left_out = events != nullptr ? events->column("left_out") : ColumnView();
  for (ReducedFrame& result : results.frames) {
    if (!account.settle(result)) continue;
    if (result.state == FrameState::done && events != nullptr && left_out.number(result.row) != 0)
      account.count_events_left_out();
    changed.push_back(std::move(result));
  }
  if (std::ranges::count(changed, FrameState::done, &ReducedFrame::state) == 0) results = {};
  results.series = account.series();
  results.frames = std::move(changed);
  if (!results.frames.empty())
    dispatcher_->post([results = std::move(results)](ResultSink& sink) { sink.reduced(results); });
  close_if_over(place);
  settled_.notify_all();
}

Ledger::Joined Ledger::open_joined(const Series& first, Announcement announcement,
                                   std::shared_ptr<const Config> config) {
  const std::lock_guard lock(mutex_);
  const auto place = open(first.name, std::move(announcement), {std::move(config), nullptr},
                          first.continuation, first.start_time);
  return {place->first, place->second.account.series()};
}

void Ledger::record_joined(std::uint64_t series, SeriesResults results, std::uint64_t late) {
  std::unique_lock lock(mutex_);
  Account& account = open_.at(series).account;
  account.count_late(late);
  std::erase_if(results.frames, [&](const ReducedFrame& row) { return !account.admit(row.frame.id, 0); });
  for (ReducedFrame& row : results.frames) {
    if (row.state == FrameState::done && !row.frame.error.empty())
      account.note_incomplete(row.frame.id, std::exchange(row.frame.error, ""));
  }
  lock.unlock();
  settle(series, std::move(results));
}

void Ledger::close_joined(std::uint64_t series, const SeriesEnd& end) {
  const std::lock_guard lock(mutex_);
  const auto place = open_.find(series);
  Account& account = place->second.account;
  if (end.late_announcement) account.announce_late(*end.late_announcement);
  if (end.reason == CloseReason::complete || end.reason == CloseReason::end) account.end(end.length);
  give_up(place, end.reason, true);
}

void Ledger::tick(double quiet_s) {
  const std::lock_guard lock(mutex_);
  for (auto next = open_.begin(); next != open_.end();) {
    next->second.account.tick(quiet_s);
    close_if_over(next++);
  }
  verdicts_.update();
}

void Ledger::shut_down() {
  const std::lock_guard lock(mutex_);
  for (auto next = open_.begin(); next != open_.end();) give_up(next++, CloseReason::shutdown, true);
}

void Ledger::describe(Status& status) const {
  const std::lock_guard lock(mutex_);
  status.frames = closed_totals_;
  status.replaced = closed_replaced_;
  verdicts_.describe(status);
  status.series_closed = opened_ - open_.size();
  for (const auto& [number, open] : open_) {
    status.frames += open.account.totals();
    status.replaced += open.account.replaced();
    status.bad_monitors += status.open_series.emplace_back(open.account.status()).bad_monitors;
  }
}

std::optional<SeriesStatus> Ledger::series(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  for (auto place = open_.rbegin(); place != open_.rend(); ++place) {
    if (place->second.account.series()->name == name) return place->second.account.status();
  }
  const ClosedSeries* closed = history_.find(name);
  return closed == nullptr ? std::nullopt : std::optional(closed->status());
}

std::vector<SeriesStatus> Ledger::finished(std::size_t count) const {
  std::unique_lock lock(mutex_);
  const std::vector<ClosedSeries> newest = history_.newest(count);
  lock.unlock();
  std::vector<SeriesStatus> finished;
  for (const ClosedSeries& closed : newest) {
    if (SeriesStatus status = closed.status(); status.reason) finished.push_back(std::move(status));
  }
  return finished;
}

void Ledger::name_next_file(std::string file) {
  const std::lock_guard lock(mutex_);
  next_file_ = std::move(file);
  named_at_ = unix_time();
  named_series_ = 0;
  closed_named_series_.reset();
}

NextFile Ledger::next_file() const {
  const std::lock_guard lock(mutex_);
  if (closed_named_series_) return {next_file_, closed_named_series_->status()};
  if (named_series_ != 0) return {next_file_, open_.at(named_series_).account.status()};
  return {next_file_};
}

std::string Ledger::write_error() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [number, open] : open_) {
    if (std::string error = open.account.series()->file.now().error; !error.empty()) return error;
  }
  return open_.empty() && history_.latest() != nullptr ? history_.latest()->series->file.now().error : "";
}

}  // namespace scatterd
