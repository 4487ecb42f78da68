#pragma once

#include <deque>
#include <functional>
#include <list>
#include <unordered_map>

#include "daemon/series/given_values.hpp"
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

  /// Sets the clock of the timeout, in seconds, and passes on the results that are overdue.
  void keep_time(double now);

  /// Passes on the results that need not wait any longer or, with `at_once`, all of them.
  void release(bool at_once = false);

 private:
  using ById = std::unordered_map<std::uint64_t, Frame>;

  /// The results of one series that are held back, in the order of their arrival.
  struct Waiting {
    Handle series;
    std::vector<std::size_t> awaited;  ///< The indices in its Frame::values of the values that come late.
    std::list<PendingResults> held;
    /// For the id of each frame that lacks a value, this gives the results that hold it and its index there.
    std::unordered_map<std::uint64_t, std::pair<PendingResults*, std::size_t>> lacking;
    std::optional<SeriesEnd> end;
    bool is_latest = true;            ///< No series of its name has opened since.
    ById early;                       ///< Values that came before their frames.
    std::optional<ValueNames> names;  ///< The names of its Frame::values, once it has had a done frame.
  };

  bool lacks(const Waiting& waiting, const ReducedFrame& result) const;
  static bool lacks_values(const Waiting& waiting, const Frame& frame);
  void learn_names(const ValueNames& names);
  Waiting* latest_named(const std::string& name);
  void join(Waiting& waiting, PendingResults& held, std::size_t index, Frame late) const;
  bool has_room_for_early(const std::string& name);
  void keep_early(Waiting* waiting, const std::string& name, const Frame& late);
  void pass_on(Waiting& waiting);

  const Config& config_;
  std::function<void(const SeriesResults&)> deliver_;
  std::function<void(const Handle&, const SeriesEnd&)> close_;
  /// The names of the values that wait here. Those of the config come first.
  ValueNames names_;
  std::list<Waiting> waiting_;  ///< The series, in the order in which they opened.
  /// Values that came before their series opened, by its name.
  std::map<std::string, ById> unopened_;
  /// The names of the latest series that have closed and not opened again.
  std::deque<std::string> closed_names_;
  const Series* opened_last_ = nullptr;
  std::size_t held_bytes_ = 0, early_count_ = 0;
  double now_ = 0;
};

}  // namespace scatterd
