// `scatter correlate`: g2 at every lag, and two-time maps, from the events in a result file.
#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

struct CorrelateOptions {
  std::string input, output;
  std::string regions;  ///< An image of labels, or
  std::optional<Binning>
      rings;  ///< rings of the file's geometry; else the file's regions, or one of all pixels.
  std::uint64_t first = 0, binning = 1;
  std::optional<std::uint64_t> last, largest_lag;
  std::uint64_t two_time_side = 4096;  ///< 0 for no maps.
  std::optional<double> frame_time;
  std::uint64_t memory_mb = LimitsConfig().memory_mb;
  DeviceConfig device;
};

/// Returns a line that says what was done. Throws InputError, before any long work, also for a job over the
/// budget.
std::string correlate_file(const CorrelateOptions& options);

}  // namespace scatterd
