#pragma once

#include <deque>
#include <functional>
#include <list>
#include <unordered_map>

#include "daemon/series/pending_results.hpp"

namespace scatterd {

/// Holds results back until their late values have come, or the timeout has passed.
class LateValueJoiner {
 public:
  using Handle = std::shared_ptr<const Series>;

  LateValueJoiner(const Config& config, std::function<void(const SeriesResults&)> deliver,
                  std::function<void(const Handle&, const SeriesEnd&)> close);

  void opened(const Handle& series);
  void hold(const SeriesResults& results);
  void take(const FramesMessage& values);
  void closed(const Handle& series, const SeriesEnd& end);

  /// Passes on the results that need not wait any longer or, with `at_once`, all of them.
  void release(bool at_once = false);

 private:
  /// The results of one series that are held back, in the order of their arrival.
  struct Waiting {
    Handle series;
    std::list<PendingResults> held;
    /// For the id of each frame that lacks a value, this gives the results that hold it and its index there.
    std::unordered_map<std::uint64_t, std::pair<PendingResults*, std::size_t>> lacking;
    std::optional<SeriesEnd> end;
    bool is_latest = true;  ///< No series of its name has opened since.
    /// The values that were waiting for their frames when one did.
    std::unordered_map<std::uint64_t, Frame> early;
  };

  bool lacks(const ReducedFrame& result) const;
  void offer(Waiting& waiting, const Frame& late);
  void keep_early(const std::string& name, const Frame& late);
  void pass_on(Waiting& waiting);

  const Config& config_;
  std::function<void(const SeriesResults&)> deliver_;
  std::function<void(const Handle&, const SeriesEnd&)> close_;
  std::vector<std::size_t> awaited_;  ///< The indices in `Frame::values` of the values that come late.
  std::list<Waiting> waiting_;        ///< The series, in the order in which they opened.
  /// Values that came before their frames, by the series' name and the frame's id.
  std::map<std::string, std::unordered_map<std::uint64_t, Frame>> early_;
  /// The names of the latest series that have closed and not opened again.
  std::deque<std::string> closed_names_;
  std::size_t held_bytes_ = 0, early_count_ = 0;
};

}  // namespace scatterd
