#pragma once

#include <map>

#include "daemon/series/joining/row_maker.hpp"
#include "daemon/series/ledger.hpp"

namespace scatterd {

/// What the joiner knows of one detector, over all joined patterns and series.
struct JoinedDetector {
  std::string name;
  std::size_t index = 0;  ///< Among the config's detectors.
  bool sheds = false;     ///< It must never wait.
  std::size_t held_parts = 0, held_bytes = 0, most_bytes = 0;
  double heard_at = 0;  ///< When it last gave a result, or waited to give one.
  /// It has made a row wait for the whole timeout. Until it gives a frame in time again, it holds nobody up.
  bool is_stalled = false;
  bool may_overfill = false;  ///< It may give its next results though it has no room.

  /// Says whether its parts that wait for other detectors have used up its room.
  bool is_full() const { return held_bytes > most_bytes && !may_overfill; }
};

/// What decides whether a row has waited long enough.
struct RowPatience {
  const JoinerTime& time;
  double timeout_s;
  bool holds_somebody_up;  ///< A detector is full, and waits.
};

/// One series of a joined pattern: a series of each detector, and the rows that wait for some of them. The
/// detectors are counted in the pattern's order, by their *seats*.
class JoinedSeries {
 public:
  /// `number` counts the pattern's series. The ledger and the detectors must outlive it.
  JoinedSeries(std::uint64_t number, const std::shared_ptr<PatternRevision>& revision,
               const std::vector<JoinedDetector*>& detectors, Ledger& ledger,
               std::shared_ptr<std::atomic<std::size_t>> bytes_out);

  std::uint64_t number() const { return number_; }
  double timeout_s() const { return revision_->settings.timeout_s; }

  /// Says whether a series that a detector opens belongs with those that are here.
  bool takes(std::size_t seat, const Series& series) const;
  /// Says whether it goes on with one that was aborted here.
  bool is_resumed_by(std::size_t seat, const Series& series) const;
  bool has(std::size_t seat, const Series& series) const { return seats_[seat].series.get() == &series; }
  void seat(std::size_t seat, std::shared_ptr<const Series> series);
  /// Notes that a detector has gone on to a later series.
  void pass_over(std::size_t seat);

  void add(std::size_t seat, DetectorPart part);
  void end(std::size_t seat, const SeriesEnd& end, std::shared_ptr<const JoinerTime> time);

  /// Gives the lowest id of the rows that hold a part of this detector.
  std::optional<std::uint64_t> first_held(std::size_t seat) const;
  std::vector<JoinedDetector*> awaited(std::uint64_t id) const;
  /// Lets a row go with the parts that it has.
  void release(std::uint64_t id);

  /// Lets the rows go that have waited long enough, and stops waiting for series that do not end.
  void time_out(const RowPatience& patience);
  /// Stops waiting for anything.
  void give_up();

  /// Gives the ledger the rows that have been let go, and closes the series there once it is over. Returns
  /// whether it is. Throws DeviceError.
  bool hand_over();

  std::size_t held_parts() const;

 private:
  struct Seat {
    JoinedDetector* detector;
    std::shared_ptr<const Series> series;  ///< Null until the detector has opened one.
    std::optional<SeriesEnd> end;
    std::map<std::uint64_t, DetectorPart> held;  ///< By id.
    std::uint64_t length = 0;                    ///< Its highest id so far, plus one.
    bool is_passed_over = false;
    /// The Unix time from which a series of the detector is too late to belong here by its order.
    std::optional<double> absent_since;

    bool is_awaited_for(std::uint64_t id) const { return !end && !held.contains(id); }
    void hold(DetectorPart part);
    std::optional<DetectorPart> let_go(std::uint64_t id);
  };

  const Seat& first_seated() const;
  bool is_complete(std::uint64_t id) const;
  bool has_waited_for(Seat& seat, std::uint64_t id, const JoinerTime& since, const RowPatience& patience);
  void note_absences(const JoinerTime& time);
  void open();
  SeriesEnd joint_end() const;

  std::uint64_t number_;
  std::shared_ptr<PatternRevision> revision_;
  Ledger& ledger_;
  std::vector<Seat> seats_;
  RowMaker maker_;
  std::optional<Ledger::Joined> opened_;
  std::vector<JoinedRow> released_;
  RowStates gone_;  ///< A row is done here once it has gone with a done part.
  std::uint64_t late_ = 0;
  std::shared_ptr<const JoinerTime> first_frame_, last_news_;
  bool has_given_up_ = false;
};

}  // namespace scatterd
