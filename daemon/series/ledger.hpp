#pragma once

#include "daemon/outputs/sink_dispatcher.hpp"
#include "daemon/series/history.hpp"

namespace scatterd {

class SeriesPlanner;

/// Sees every frame come in and come out, opens and closes series, and tells the sinks. Any thread may use
/// it, and only `admit` ever waits for another stage.
class Ledger {
 public:
  /// What a series opens with. The ledger only keeps the course for it.
  struct Terms {
    std::shared_ptr<const Config> config;
    std::shared_ptr<SeriesPlanner> planner;
  };
  using MakeTerms = std::function<Terms(const std::string& series)>;

  /// Where an admitted frame belongs.
  struct Admission {
    std::uint64_t series;
    std::shared_ptr<SeriesPlanner> planner;
    bool ending;  ///< The series is only waiting for its last frames.
  };

  /// `make_terms` serves the series that open without a start message. `hurry` sends on the frames that wait
  /// for their batch to fill.
  Ledger(const Config& config, SinkDispatcher& dispatcher, MakeTerms make_terms, std::function<void()> hurry);

  /// From now on the sinks' calls go there.
  void divert(SinkDispatcher& dispatcher);

  void start(const StartMessage& message, Terms terms, std::size_t input);
  void end(const EndMessage& message);

  /// Nothing if the frame is refused or a duplicate. Else it must be settled, or its series never closes.
  /// If the frames in flight may close the series, it waits for them: this one could belong to the next.
  std::optional<Admission> admit(const std::string& name, std::uint64_t id, std::size_t input);

  /// Enters the outcomes of admitted frames of one series, and passes on those that change a row.
  void settle(std::uint64_t series, SeriesResults results);

  /// `quiet_s` is how long, in all, every input has been read and empty.
  void tick(double quiet_s);

  /// Closes every series, as soon as none of its frames is in flight.
  void shut_down();

  void describe(Status& status) const;
  std::optional<SeriesStatus> series(const std::string& name) const;
  std::vector<SeriesStatus> finished(std::size_t count) const;  ///< The latest first.

  /// For the next series that is no continuation, in place of its `meta.file`. Empty takes the name back.
  void name_next_file(std::string file);
  NextFile next_file() const;

  /// Why the file of an open series, or else of the last one, could not be written.
  std::string write_error() const;

 private:
  struct Open {
    Account account;
    std::shared_ptr<SeriesPlanner> planner;
    bool named = false;  ///< It took the name of `name_next_file`.
  };
  using Place = std::map<std::uint64_t, Open>::iterator;

  Place find(const std::string& name);
  Place open(const std::string& name, std::optional<Announcement> announcement, Terms terms,
             bool resumed = false);
  bool make_room(const std::string& name);
  void give_up(Place place, CloseReason reason, bool at_once);
  void close_if_over(Place place);

  const Config& config_;
  MakeTerms make_terms_;
  std::function<void()> hurry_;

  mutable std::mutex mutex_;
  std::condition_variable settled_;
  SinkDispatcher* dispatcher_;
  std::map<std::uint64_t, Open> open_;            ///< By a number that counts up.
  std::map<std::string, std::uint64_t> numbers_;  ///< Of the open series that take new frames.
  std::uint64_t opened_ = 0;
  History history_;
  Totals closed_totals_;  ///< Of closed series, and of frames that had none.
  std::string next_file_;
  std::uint64_t named_series_ = 0;                   ///< The number of the series that took that name,
  std::optional<ClosedSeries> closed_named_series_;  ///< and that series once it has closed.
};

}  // namespace scatterd
