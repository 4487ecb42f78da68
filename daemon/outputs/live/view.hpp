#pragma once

#include <atomic>
#include <functional>

#include "daemon/outputs/live/decimated_rows.hpp"
#include "daemon/outputs/live/latest_scan.hpp"
#include "daemon/outputs/live/series_list.hpp"
#include "scatterd/sink.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// What the live page shows of one series.
struct Shown {
  /// The latest frame's pattern, thinned out to as many bins as a screen can show.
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
  std::vector<DecimatedRows> waterfalls;  ///< There is one for each integration. A cake's stays empty.
  std::vector<std::string> value_names;   ///< Holds "frame", "time", "monitor" and value_names_of(*series).
  DecimatedRows values{1, 1};
  std::map<std::string, std::vector<double>> g2;  ///< The arrays of the latest g2/ message.
  std::shared_ptr<const Sample> sample;           ///< A short series may have none.
  std::shared_ptr<const Sample> latest_sample;    ///< That frame, or else one of an earlier series.
  std::vector<Cell> cells;
  std::vector<double> latest_values;  ///< The latest frame's, for each of `value_names`.
};

/// Keeps a thinned copy of the latest series, and lists the earlier ones. What it does for a batch is
/// bounded, and is done on the sink's own thread.
class LiveView {
 public:
  /// Makes the sink that feeds this view. The sink must not outlive the view.
  std::unique_ptr<ResultSink> make_sink();

  /// Calls `read` with what is shown and the number of changes so far. The view is locked meanwhile, so
  /// `read` should only copy.
  void look(const std::function<void(const Shown&, std::uint64_t changes)>& read);

  const SeriesList& series() const { return series_; }
  const LatestScan& scan() const { return scan_; }

 private:
  class Feeder;

  SeriesList series_;
  LatestScan scan_;
  std::atomic<Clock::time_point> looked_at_{};
  std::mutex mutex_;
  Shown shown_;
  std::uint64_t changes_ = 0;
};

}  // namespace scatterd
