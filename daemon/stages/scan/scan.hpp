#pragma once

#include <mutex>
#include <set>

#include "daemon/stages/scan/scan_grid.hpp"
#include "daemon/stages/tomography/live_reconstruction.hpp"

namespace scatterd {

/// One scan: its grid, a map of each value and, for tomography, its curves. It outlasts the series that fill
/// it. Only the accumulators' thread may call it.
class Scan {
 public:
  /// `number` counts the scans since the start. `description` is that of the first series.
  Scan(std::uint64_t number, std::shared_ptr<const Config> config, const ReductionInfo& description);

  /// Says whether frames of this config and description fit on the grid and in the sinogram.
  bool suits(const Config& config, const ReductionInfo& description) const;

  std::uint64_t number() const { return number_; }
  const ScanGrid& grid() const { return grid_; }
  std::uint32_t add_series(const ScanSeries& series);
  /// Gives null if the scan is no tomography.
  LiveReconstruction* reconstruction() { return reconstruction_.get(); }

  struct Added {
    std::vector<std::uint32_t> lines;  ///< Those that have changed, in the order of the frames.
    bool ends_line = false;
    std::vector<ScanFrame> off_grid;
  };
  /// Puts the done frames of the series with this number on the grid. `names` are the values to map.
  Added add(std::uint32_t series, const SeriesResults& results, const std::vector<std::string>& names);

  /// Gives the maps of the lines [first, last), without a topic or a group.
  DerivedResult band(std::uint32_t first, std::uint32_t last, const std::vector<std::string>& names) const;

  /// It has ended, and no frame has come since.
  bool is_final = false;
  /// The numbers of the series that are open.
  std::multiset<std::uint32_t> open_series;

 private:
  std::uint64_t number_;
  std::shared_ptr<const Config> config_;
  std::vector<double> radial_;
  std::map<std::string, std::vector<double>> maps_;
  std::optional<std::uint32_t> last_line_;
  /// The reconstruction's thread holds this while it reads the two members that follow.
  std::mutex mutex_;
  ScanGrid grid_;
  std::optional<Sinogram> sinogram_;
  std::unique_ptr<LiveReconstruction> reconstruction_;
};

/// Gives the id and the positions of each of the results' frames.
std::vector<ScanFrame> scan_frames(const SeriesResults& results);

}  // namespace scatterd
