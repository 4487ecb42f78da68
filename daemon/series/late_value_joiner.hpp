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

  /// Passes on what need not wait any longer; or, `at_once`, everything.
  void release(bool at_once = false);

 private:
  /// Of one series, in the order of arrival.
  struct Waiting {
    Handle series;
    std::list<PendingResults> held;
    std::unordered_map<std::uint64_t, std::pair<PendingResults*, std::size_t>>
        lacking;  ///< By id: where its frame is.
    std::optional<SeriesEnd> end;
  };

  bool lacks(const ReducedFrame& result) const;
  void offer(Waiting& waiting, const Frame& late);
  void keep_early(const std::string& name, const Frame& late);
  void pass_on(Waiting& waiting);

  const Config& config_;
  std::function<void(const SeriesResults&)> deliver_;
  std::function<void(const Handle&, const SeriesEnd&)> close_;
  std::vector<std::size_t> awaited_;                                       ///< Among a frame's values.
  std::list<Waiting> waiting_;                                             ///< In the order of opening.
  std::map<std::string, std::unordered_map<std::uint64_t, Frame>> early_;  ///< By the series' name, and id.
  std::deque<std::string> over_;  ///< Names of the latest series that have closed and not opened again.
  std::size_t held_bytes_ = 0, early_count_ = 0;
};

}  // namespace scatterd
