#pragma once

#include "daemon/stages/scan/scan_grid.hpp"
#include "tools/scatter/analyze/stored_series.hpp"

namespace scatterd {

/// Files are analysed as one series, whose ids no longer say where a frame lies in a scan. So for an axis
/// that has no value, this places each file's frames as the daemon did, and gives them their positions as the
/// values `scan_fast` and `scan_slow`.
class ScanPositions {
 public:
  /// Adds those values to the config, and makes its scan go by them. One file needs none.
  ScanPositions(Config& config, std::size_t files);

  /// Sets the positions of some frames of a file that has `length` rows. Its row 0 has the id `offset`.
  void apply(SeriesResults& results, const StoredSeries& stored, std::uint64_t length, std::uint64_t offset);

 private:
  std::optional<ScanGrid> grid_;
  std::optional<std::size_t> fast_index_, slow_index_;  ///< Among the config's values.
  std::optional<std::uint64_t> offset_;                 ///< That of the latest file.
  std::uint32_t series_ = 0;
};

}  // namespace scatterd
