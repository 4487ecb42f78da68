#include "daemon/series/joining/joiner.hpp"

#include "daemon/base/log.hpp"
#include "daemon/series/series_names.hpp"

namespace scatterd {
namespace {

constexpr double longest_step_s = 0.5;  // A longer gap is a pause of the whole process, and is left out.
constexpr double check_every_s = 0.05;
constexpr double timeout_at_stop_s = 2;
constexpr std::size_t most_out_of_order = 64;
constexpr std::chrono::milliseconds poll_interval{2};

}  // namespace

struct Joiner::HeldRow {
  JoinedSeries* series;
  std::uint64_t id;

  bool is_before(const HeldRow& other) const {
    return std::pair(series->number(), id) < std::pair(other.series->number(), other.id);
  }
};

/// Calls `action` with the lock held, and then waits until there is room for more from this detector.
template <class Action>
void Joiner::take(std::size_t detector, Action action) {
  const auto has_detector = [&](const JoinedPattern& pattern) {
    return pattern.seat_of(detector).has_value();
  };
  std::unique_lock lock(mutex_);
  advance_clock();
  action();
  detectors_[detector].may_overfill = false;
  inputs_[detector].is_waiting = true;
  move_on();
  changed_.notify_all();
  while (detectors_[detector].is_full() || std::ranges::any_of(patterns_, [&](const JoinedPattern& pattern) {
           return has_detector(pattern) && !pattern.has_room();
         })) {
    changed_.wait_for(lock, poll_interval);
    advance_clock();
    move_on();
  }
  lock.unlock();
  for (JoinedPattern& pattern : patterns_) {
    if (has_detector(pattern)) pattern.outlet().wait_for_sinks();
  }
  lock.lock();
  advance_clock();
  inputs_[detector].is_waiting = false;
}

class Joiner::Sink final : public ResultSink {
 public:
  Sink(Joiner& joiner, std::size_t detector) : joiner_(joiner), detector_(detector) {
    for (JoinedPattern& pattern : joiner.patterns_) {
      if (const auto seat = pattern.seat_of(detector)) seats_.emplace_back(&pattern, *seat);
    }
  }

  bool has_seats() const { return !seats_.empty(); }
  const char* name() const override { return "joiner"; }

  void opened(const std::shared_ptr<const Series>& series) override {
    joiner_.take(detector_, [&] {
      joiner_.detectors_[detector_].is_stalled = false;
      for (const auto& [pattern, seat] : seats_) pattern->opened(seat, series);
    });
  }

  void reduced(const SeriesResults& results) override {
    std::vector<DetectorPart> parts;
    parts.reserve(seats_.size() * results.frames.size());
    for (const auto& [pattern, seat] : seats_) {
      for (const ReducedFrame& result : results.frames) parts.emplace_back(results, result, pattern->name());
    }
    joiner_.take(detector_, [&] {
      std::span rest(parts);
      for (const auto& [pattern, seat] : seats_) {
        add(*pattern, seat, *results.series, rest.first(results.frames.size()));
        rest = rest.subspan(results.frames.size());
      }
    });
  }

  void closed(const std::shared_ptr<const Series>& series, const SeriesEnd& end) override {
    joiner_.take(detector_, [&] {
      for (const auto& [pattern, seat] : seats_) {
        if (JoinedSeries* joined = pattern->joined_with(seat, *series)) joined->end(seat, end, joiner_.time_);
      }
    });
  }

  void tick() override {
    const std::lock_guard lock(joiner_.mutex_);
    joiner_.advance_clock();
    joiner_.move_on();
  }

 private:
  void add(JoinedPattern& pattern, std::size_t seat, const Series& series,
           std::span<DetectorPart> parts) const {
    JoinedSeries* joined = pattern.joined_with(seat, series);
    if (joined == nullptr)
      return log_warning("series {}: its frames are too late for {}, whose series has closed",
                         shown_name(series), pattern.name());
    for (DetectorPart& part : parts) {
      part.since = joiner_.time_;
      joined->add(seat, std::move(part));
    }
  }

  Joiner& joiner_;
  std::size_t detector_;
  std::vector<std::pair<JoinedPattern*, std::size_t>> seats_;
};

Joiner::Joiner(const Config& config, const Sharing& sharing, const MakeSink& make_sink)
    : inputs_(config.detectors.size()),
      time_(std::make_shared<JoinerTime>(JoinerTime{0, std::vector<double>(config.detectors.size())})) {
  for (const Config& detector : config.detectors)
    detectors_.push_back({detector.detector, detectors_.size(), detector.overload == Overload::shed});
  for (std::size_t i = 0; i < config.joined.size(); ++i) {
    const std::string& name = config.joined[i].integration.name;
    on_behalf_of(name, [&] { patterns_.emplace_back(config, i, detectors_, sharing, make_sink(name)); });
  }
}

std::unique_ptr<ResultSink> Joiner::sink_for(std::size_t detector) {
  auto sink = std::make_unique<Sink>(*this, detector);
  return sink->has_seats() ? std::move(sink) : nullptr;
}

void Joiner::set_quiet_seconds(std::size_t detector, double quiet_s) {
  if (patterns_.empty()) return;
  inputs_[detector].quiet_s = quiet_s;
  keeps_time_ = true;
}

void Joiner::advance_clock() {
  const double step_s = std::min(seconds_since(std::exchange(advanced_at_, Clock::now())), longest_step_s);
  if (!keeps_time_) return;
  JoinerTime time = *time_;
  time.now += step_s;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const double quiet_s = inputs_[i].quiet_s,
                 idle_s = quiet_s - std::exchange(inputs_[i].counted_s, quiet_s);
    if (inputs_[i].is_waiting) {
      detectors_[i].heard_at = time.now;
    } else {
      time.idle_s[i] += idle_s;
    }
  }
  time_ = std::make_shared<JoinerTime>(std::move(time));
}

/// Lets go whatever need not wait any longer.
void Joiner::move_on() {
  if (time_->now - checked_at_ >= check_every_s) {
    checked_at_ = time_->now;
    const bool holds_somebody_up = std::ranges::any_of(detectors_, &JoinedDetector::is_full);
    for (JoinedPattern& pattern : patterns_) {
      for (JoinedSeries& series : pattern.open_series()) {
        const double timeout_s =
            is_stopping_ ? std::min(series.timeout_s(), timeout_at_stop_s) : series.timeout_s();
        series.time_out({*time_, timeout_s, holds_somebody_up});
      }
    }
  }
  for (JoinedDetector& detector : detectors_) relieve(detector);
  end_deadlock();
  for (JoinedPattern& pattern : patterns_) pattern.hand_over();
}

std::optional<Joiner::HeldRow> Joiner::first_held(std::size_t detector) {
  std::optional<HeldRow> first;
  for (JoinedPattern& pattern : patterns_) {
    const std::optional<std::size_t> seat = pattern.seat_of(detector);
    if (!seat) continue;
    for (JoinedSeries& series : pattern.open_series()) {
      const std::optional<std::uint64_t> id = series.first_held(*seat);
      if (!id) continue;
      if (const HeldRow row{&series, *id}; !first || row.is_before(*first)) first = row;
      break;
    }
  }
  return first;
}

/// Lets the first rows of a full detector go if it must not wait, or if they lack only stalled detectors.
void Joiner::relieve(JoinedDetector& detector) {
  while (detector.is_full()) {
    const HeldRow row = first_held(detector.index).value();
    if (!detector.sheds && !std::ranges::all_of(row.series->awaited(row.id), &JoinedDetector::is_stalled))
      return;
    row.series->release(row.id);
  }
}

/// Full detectors can wait for each other. Then the one that is ahead has skipped the rows of the one behind,
/// so the earliest row of all goes. But if it holds only a few parts, its frames may just be out of order.
void Joiner::end_deadlock() {
  while (true) {
    std::optional<HeldRow> earliest;
    for (const JoinedDetector& detector : detectors_) {
      const std::optional<HeldRow> row = detector.is_full() ? first_held(detector.index) : std::nullopt;
      if (row && (!earliest || row->is_before(*earliest))) earliest = row;
    }
    if (!earliest) return;
    const std::vector<JoinedDetector*> awaited = earliest->series->awaited(earliest->id);
    if (!std::ranges::all_of(awaited,
                             [](const JoinedDetector* one) { return one->is_stalled || one->is_full(); }))
      return;
    for (JoinedDetector* detector : awaited) {
      if (!detector->is_full() || detector->held_parts >= most_out_of_order) continue;
      detector->may_overfill = true;
      return;
    }
    earliest->series->release(earliest->id);
  }
}

void Joiner::finish() {
  const std::lock_guard lock(mutex_);
  for (JoinedPattern& pattern : patterns_) {
    for (JoinedSeries& series : pattern.open_series()) series.give_up();
    pattern.hand_over();
    pattern.open_series().clear();
    pattern.outlet().finish();
  }
}

}  // namespace scatterd
