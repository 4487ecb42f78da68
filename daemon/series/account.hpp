#pragma once

#include <set>

#include "daemon/series/row_states.hpp"
#include "scatterd/sink.hpp"
#include "scatterd/status.hpp"

namespace scatterd {

/// What is remembered of a closed series.
struct ClosedSeries {
  std::shared_ptr<const Series> series;
  SeriesEnd end;

  SeriesStatus status() const;
};

/// One open series: which of its frames have come, what became of them, and when it is over. Times are
/// seconds during which every input was being read and was empty.
class Account {
 public:
  /// `series->config` must be set. `started` says whether a start message opened the series.
  Account(std::shared_ptr<const Series> series, bool started);

  /// Makes this the series that takes the late frames of `before`, the first of which is `first_id`.
  void continue_from(const ClosedSeries& before, std::uint64_t first_id);

  const std::shared_ptr<const Series>& series() const { return series_; }
  const Totals& totals() const { return totals_; }
  /// Counts the corrupt and shed frames whose rows a good copy has taken since.
  const Totals& replaced() const { return replaced_; }
  const Announcement& announcement() const {
    return late_announcement_ ? *late_announcement_ : series_->announcement;
  }
  bool is_ending() const { return ending_.has_value(); }
  SeriesStatus status() const;

  /// Says whether the end message has come, and the frames in flight may be all that the series lacks.
  bool may_be_whole() const {
    return has_own_end_ && in_flight_ > 0 &&
           totals_.done + totals_.corrupt + totals_.shed + in_flight_ >= length();
  }

  /// Counts a frame as received. Returns false if it is refused or a duplicate. Otherwise the frame is in
  /// flight, and must be settled.
  bool admit(std::uint64_t id, std::size_t input);

  /// Takes back an admitted frame, which goes to another series instead.
  void withdraw();

  /// Records the outcome of an admitted frame. Returns false if that leaves its row as it was.
  bool settle(ReducedFrame& result);
  /// Counts a done frame that was past `events.max_fill`.
  void count_events_left_out() { ++totals_.events_left_out; }

  // These are for the series of a joined pattern.
  void count_late(std::uint64_t frames) { totals_.late += frames; }
  /// Records that a row is done without one of its detectors.
  void note_incomplete(std::uint64_t id, const std::string& reason);
  void announce_late(const Announcement& announcement) { late_announcement_ = announcement; }

  /// Takes a start message as this series' own, if frames on other inputs may have overtaken the message.
  /// Returns whether it did.
  bool adopt(const Announcement& announcement, std::size_t input);

  void end(std::optional<std::uint64_t> frames);

  /// Stops waiting for an end message. The series closes for `reason` after the grace or, with `at_once`, as
  /// soon as no frame is in flight.
  void give_up(CloseReason reason, bool at_once);

  void tick(double now);

  /// Says how the series ended, or gives nothing if it must stay open.
  std::optional<SeriesEnd> outcome() const;

  /// Returns false if the missing rows belong to the series that this one continues, which has counted them.
  bool owns_missing_rows() const { return !series_->continuation || has_own_end_; }

 private:
  std::optional<std::uint64_t> announced() const;
  std::uint64_t length() const { return std::max(highest_, stated_length_.value_or(0)); }
  std::uint64_t& counter(FrameState state);
  void note_error(std::uint64_t id, std::string_view outcome, const std::string& reason);

  std::shared_ptr<const Series> series_;
  const Config& config_;
  bool started_;
  std::optional<Announcement> late_announcement_;
  std::set<std::size_t> inputs_;  ///< The inputs on which its frames came.

  RowStates rows_;
  Totals totals_, replaced_;
  std::string first_error_;
  std::optional<FrameFormat> format_;   ///< The format of its first done frame.
  std::uint64_t highest_ = 0;           ///< The highest id admitted, plus one.
  std::uint64_t continued_length_ = 0;  ///< The length of the series that this one continues.
  std::uint64_t in_flight_ = 0;

  /// Is set once no more frames are expected. It is the reason for closing if some stay missing.
  std::optional<CloseReason> ending_;
  std::optional<std::uint64_t> stated_length_;
  bool has_own_end_ = false, closes_at_once_ = false;
  bool active_ = true;  ///< Something came since the last tick.
  double last_active_ = 0, quiet_for_ = 0, age_ = 0;
  std::optional<double> opened_;
};

}  // namespace scatterd
