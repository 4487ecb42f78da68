#pragma once

#include "daemon/series/joining/joined_pattern.hpp"

namespace scatterd {

/// Takes the detectors' results, holds them until the other detectors have the same frames, and gives them to
/// the joined patterns. It has no thread of its own: the work is done on those of the detectors' sinks. A
/// detector that is too far ahead waits in its sink, which is the back-pressure. One joiner serves all
/// patterns, because only so can it see when detectors wait for each other.
class Joiner {
 public:
  using MakeSink = std::function<std::unique_ptr<ResultSink>(const std::string& name)>;

  /// `config` must have its joined ranges. `make_sink` gives a pattern's further sink, or null. Throws
  /// InputError.
  Joiner(const Config& config, const Sharing& sharing, const MakeSink& make_sink);

  /// Makes the sink for the config's detector with this index, or gives null if no pattern has it.
  std::unique_ptr<ResultSink> sink_for(std::size_t detector);

  /// Says how long, in all, a detector's inputs have been idle. Nothing times out unless this is called, so
  /// frames from files are always waited for. It never waits.
  void set_quiet_seconds(std::size_t detector, double quiet_s);

  /// From now on a stalled detector is waited for only briefly.
  void prepare_to_finish() { is_stopping_ = true; }
  /// Lets all rows go, and closes every series and file. The detectors' sinks must be gone.
  void finish();

  std::deque<JoinedPattern>& patterns() { return patterns_; }
  const std::deque<JoinedPattern>& patterns() const { return patterns_; }

 private:
  class Sink;
  struct HeldRow;
  struct Inputs {
    std::atomic<double> quiet_s = 0;
    double counted_s = 0;
    bool is_waiting =
        false;  ///< The detector's sink waits for room, so it may have results that are not here.
  };

  template <class Action>
  void take(std::size_t detector, Action action);
  void advance_clock();
  void move_on();
  std::optional<HeldRow> first_held(std::size_t detector);
  void relieve(JoinedDetector& detector);
  void end_deadlock();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<JoinedDetector> detectors_;
  std::vector<Inputs> inputs_;
  std::deque<JoinedPattern> patterns_;
  std::atomic<bool> keeps_time_ = false, is_stopping_ = false;
  std::shared_ptr<const JoinerTime> time_;
  Clock::time_point advanced_at_ = Clock::now();
  double checked_at_ = 0;
};

}  // namespace scatterd
