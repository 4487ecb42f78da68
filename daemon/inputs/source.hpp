// The seam for whatever brings frames in. docs/developers/extending.md shows how to add a source.
#pragma once

#include <algorithm>
#include <mutex>
#include <stop_token>
#include <utility>

#include "scatterd/engine.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// A clock that runs only while every source is idle. Series and late values time out by it, so that
/// back-pressure never turns what waits in a socket into something missing. It must be read several times a
/// second, since it takes a longer gap for a pause of the whole process, and leaves that out too.
class QuietClock {
 public:
  /// All sources are busy at first.
  explicit QuietClock(std::size_t sources) : busy_(sources) {}

  /// Notes that one source has become idle, or busy again.
  void count_source(bool idle) {
    const std::lock_guard lock(mutex_);
    advance();
    idle ? --busy_ : ++busy_;
  }

  double seconds() {
    const std::lock_guard lock(mutex_);
    advance();
    return seconds_;
  }

 private:
  void advance() {
    constexpr double longest_step_s = 0.25;
    if (busy_ == 0) seconds_ += std::min(seconds_since(since_), longest_step_s);
    since_ = Clock::now();
  }

  std::mutex mutex_;
  std::size_t busy_;
  Clock::time_point since_ = Clock::now();
  double seconds_ = 0;
};

/// One source's way into the engine. Several threads may submit at once. A submit waits while the pipeline is
/// full, and has copied the data when it returns.
class Intake {
 public:
  /// `input` tells this source from the engine's others. Without a `clock`, idle time is not counted.
  explicit Intake(Engine& engine, std::size_t input = 0, QuietClock* clock = nullptr)
      : engine_(engine), input_(input), clock_(clock) {}

  void submit(const Message& message) { engine_.submit(message, input_); }

  /// Submits a frame whose `bytes` are not in memory yet. `read` puts them straight into pinned memory, or
  /// throws InputError, which makes the frame corrupt.
  void submit(const std::string& series, const Frame& frame, std::size_t bytes,
              const std::function<void(std::span<std::uint8_t>)>& read) {
    engine_.submit(series, frame, bytes, read, input_);
  }

  /// Counts and logs a message that could not be read.
  void reject(std::string_view reason) { engine_.reject(reason); }

  /// A source is idle while it waits for data, and busy at first. Series time out only while every source is
  /// idle. Only the thread that runs the source may call this.
  void set_idle(bool idle) {
    if (std::exchange(idle_, idle) != idle && clock_ != nullptr) clock_->count_source(idle);
  }

  /// The config that the next series gets.
  std::shared_ptr<const Config> config() const { return engine_.config(); }

  /// Says how the latest series of this name stands, if there is one.
  std::optional<SeriesStatus> status_of(const std::string& series) const { return engine_.series(series, 0); }

  /// Returns the file name that this open series took from `/next_file`, or an empty string.
  std::string assigned_file(const std::string& series) const {
    const NextFile next = engine_.next_file();
    if (!next.series || next.series->name != series) return "";
    // An earlier series of the same name may be the one that took it.
    const std::optional<SeriesStatus> latest = status_of(series);
    return latest && latest->start_time == next.series->start_time ? next.file : "";
  }

 private:
  Engine& engine_;
  std::size_t input_;
  QuietClock* clock_;
  bool idle_ = false;
};

/// Brings frames in. Its constructor opens what it needs, and throws InputError if it cannot.
class Source {
 public:
  virtual ~Source() = default;

  /// Submits messages until there are no more, or until `stop` is requested and what has arrived is
  /// submitted. It is called once. An exception that leaves it ends the program.
  virtual void run(Intake& intake, std::stop_token stop) = 0;
};

using Sources = std::vector<std::unique_ptr<Source>>;

}  // namespace scatterd
