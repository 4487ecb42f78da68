#pragma once

#include <set>

#include "daemon/outputs/sink_dispatcher.hpp"
#include "daemon/series/given_values.hpp"
#include "daemon/series/history.hpp"
#include "daemon/series/verdict_counts.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

class SeriesPlanner;

/// Sees every frame come in and come out, opens and closes series, and tells the sinks. Any thread may use
/// it, and only `admit` ever waits for another stage.
class Ledger {
 public:
  /// The config and the planner with which a series opens. The ledger only stores the planner.
  struct Terms {
    std::shared_ptr<const Config> config;
    std::shared_ptr<SeriesPlanner> planner;
  };
  using MakeTerms = std::function<Terms(const std::string& series)>;

  /// Where an admitted frame belongs.
  struct Admission {
    std::uint64_t series;
    std::shared_ptr<SeriesPlanner> planner;
    bool ending;                                    ///< The series is only waiting for its last frames.
    std::shared_ptr<const ValueNames> value_names;  ///< The names of Frame::values in that series.
  };

  /// `make_terms` is called for each series that opens without a start message. `hurry` must send the open
  /// batches to the device without waiting for them to fill. A joined pattern's ledger has neither.
  Ledger(const Config& config, SinkDispatcher& dispatcher, MakeTerms make_terms, std::function<void()> hurry);

  /// Posts all further calls for the sinks to `dispatcher`, whose sink must then set Shortfalls::are_final.
  void divert(SinkDispatcher& dispatcher);

  void start(const StartMessage& message, Terms terms, std::size_t input);
  void end(const EndMessage& message);

  /// Gives nothing if the frame is refused or a duplicate. Otherwise the frame must be settled, or its series
  /// never closes. If the frames in flight may complete the series, this waits for them, since the new frame
  /// could belong to the next series of that name. `offered` has the names of the frame's values, and is null
  /// for a frame that is known to be corrupt.
  std::optional<Admission> admit(const std::string& name, std::uint64_t id, std::size_t input,
                                 const ValueNames* offered = nullptr);

  /// Takes back an admitted frame, closes its series as aborted, and opens a continuation with the same start
  /// message. Returns false, having changed nothing, if the series is ending anyway.
  bool begin_again(std::uint64_t series);

  /// Records the outcomes of admitted frames of one series, and passes on those that change a row.
  void settle(std::uint64_t series, SeriesResults results);

  // The series of a joined pattern are opened and closed by their joiner, and go by their numbers.

  struct Joined {
    std::uint64_t number;
    std::shared_ptr<const Series> series;
  };
  /// `first` gives the name, the time of the start, and whether it is a continuation.
  Joined open_joined(const Series& first, Announcement announcement, std::shared_ptr<const Config> config);
  /// Admits and settles rows. A done one that has an `error` lacks a detector. `late` counts the detectors'
  /// frames that came after their rows.
  void record_joined(std::uint64_t series, SeriesResults results, std::uint64_t late);
  /// Of `end` it takes the reason, the length and the late announcement.
  void close_joined(std::uint64_t series, const SeriesEnd& end);

  /// Lets series time out. `quiet_s` is the total time so far during which all inputs were idle.
  void tick(double quiet_s);

  /// Closes every series, as soon as none of its frames is in flight.
  void shut_down();

  void describe(Status& status) const;
  std::optional<SeriesStatus> series(const std::string& name) const;
  std::vector<SeriesStatus> finished(std::size_t count) const;  ///< Gives the latest first.

  /// Names the file of the next series that is not a continuation, in place of its `meta.file`. An empty name
  /// undoes that.
  void name_next_file(std::string file);
  NextFile next_file() const;

  /// Says why the file of an open series could not be written. With none open, it says so of the latest
  /// series. It is empty if there was no error.
  std::string write_error() const;

 private:
  struct Open {
    Account account;
    std::shared_ptr<SeriesPlanner> planner;
    bool named = false;  ///< It took the name of `name_next_file`.
    std::shared_ptr<const ValueNames> value_names;
    bool has_further_values = false;   ///< A frame has decided which they are, even if they are none.
    std::set<std::size_t> started_on;  ///< The inputs that have brought its start message.
  };
  using Place = std::map<std::uint64_t, Open>::iterator;

  Place find(const std::string& name);
  Place open(const std::string& name, std::optional<Announcement> announcement, Terms terms,
             bool resumed = false, double start_time = unix_time());
  bool make_room(const std::string& name);
  void give_up(Place place, CloseReason reason, bool at_once);
  void close_if_over(Place place);

  const Config& config_;
  MakeTerms make_terms_;
  std::function<void()> hurry_;

  mutable std::mutex mutex_;
  std::condition_variable settled_;
  SinkDispatcher* dispatcher_;
  bool is_diverted_ = false;
  std::map<std::uint64_t, Open> open_;  ///< The key is the series' number, which counts up from 1.
  /// The number of each open series that takes new frames, by its name.
  std::map<std::string, std::uint64_t> numbers_;
  std::uint64_t opened_ = 0;
  History history_;
  Totals closed_totals_;  ///< Counts the frames of closed series, and those for which no series could open.
  Totals closed_replaced_;
  mutable VerdictCounts verdicts_;
  std::string next_file_;
  double named_at_ = 0;             ///< When `next_file_` was given, in Unix seconds.
  std::uint64_t named_series_ = 0;  ///< The number of the series that took `next_file_`, or 0.
  /// The series that took `next_file_`, once it has closed.
  std::optional<ClosedSeries> closed_named_series_;
};

}  // namespace scatterd
