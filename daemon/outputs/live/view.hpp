#pragma once

#include <atomic>
#include <functional>

#include "daemon/outputs/live/decimated_rows.hpp"
#include "scatterd/sink.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// What the live page shows of one series.
struct Shown {
  /// Of the latest frame, with at most so many bins that a screen can show them.
  struct Pattern {
    std::size_t radial_step = 1, azimuthal_step = 1;
    std::vector<float> intensity, sigma;
  };
  /// The latest frame's cell of one column, likewise thinned out.
  struct Cell {
    std::string name, units, axis;
    std::vector<double> positions, numbers;
  };
  struct Sample {
    Frame frame;  ///< Its data is in `bytes`.
    std::vector<std::uint8_t> bytes;
    std::shared_ptr<const ReductionInfo> description;
    std::shared_ptr<const Series> series;
  };

  std::shared_ptr<const Series> series;
  std::shared_ptr<const ReductionInfo> description;
  std::uint64_t frame = 0;
  std::vector<Pattern> patterns;
  std::vector<DecimatedRows> waterfalls;  ///< For each integration; a cake's stays empty.
  std::vector<std::string> value_names;   ///< "frame", "time", "monitor", and the config's.
  DecimatedRows values{1, 1};
  std::map<std::string, std::vector<double>> g2;  ///< The arrays of the latest g2/ message.
  std::shared_ptr<const Sample> sample;           ///< It may be of an earlier series.
  std::vector<Cell> cells;
};

/// Keeps a thinned copy of the latest series. What it does for a batch is bounded, and is done on the sink's
/// own thread.
class LiveView {
 public:
  /// It must not outlive the view.
  std::unique_ptr<ResultSink> make_sink();

  /// Calls `read`, which should only copy, with the number of changes so far.
  void look(const std::function<void(const Shown&, std::uint64_t changes)>& read);

 private:
  class Feeder;

  std::atomic<Clock::time_point> looked_at_{};
  std::mutex mutex_;
  Shown shown_;
  std::uint64_t changes_ = 0;
};

}  // namespace scatterd
