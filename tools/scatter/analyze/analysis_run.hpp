#pragma once

#include "daemon/base/opencl/device.hpp"
#include "daemon/outputs/verdict.hpp"
#include "daemon/series/aggregator.hpp"
#include "tools/scatter/analyze/late_monitors.hpp"
#include "tools/scatter/analyze/scan_positions.hpp"
#include "tools/scatter/analyze/stored_series.hpp"

namespace scatterd {

/// Takes stored rows through the daemon's own aggregator and writer, as one series.
class AnalysisRun {
 public:
  /// The config's files must be loaded. The file is written as `path`, and has the title and axes of `first`.
  AnalysisRun(Config config, const StoredSeries& first, const std::filesystem::path& path,
              std::optional<ValueTable> table, std::size_t files);

  /// Analyses some rows of a file, in rising order. Its row 0 gets the id `offset`. Do not hold h5::lock().
  /// It stops early if the process is interrupted.
  void add(hid_t file, const StoredSeries& stored, const std::vector<FrameState>& states,
           std::span<const std::uint64_t> rows, std::uint64_t offset,
           const std::function<void(std::uint64_t rows)>& report);

  /// Closes the file, which has `length` rows. `inherited` has what was wrong with the files that were read.
  /// Throws if the device or the writing has failed.
  SeriesEnd finish(std::uint64_t length, const Verdict& inherited);

  const Series& series() const { return *series_; }

 private:
  ScanPositions positions_;
  std::shared_ptr<const Config> config_;
  Device device_;
  Profile profile_;
  std::shared_ptr<const ReductionInfo> description_;
  std::shared_ptr<const Series> series_;
  std::optional<LateMonitors> table_;
  Totals totals_;
  std::string failure_;
  SinkDispatcher sinks_;
  std::unique_ptr<AggregatingSink> aggregator_;
};

}  // namespace scatterd
