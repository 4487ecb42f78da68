// `scatter correlate`: g2 at every lag, and two-time maps, from the events in a result file.
#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

struct CorrelateOptions {
  std::string input, output;
  /// The path of an image of labels. Without this or `rings`, the file's own regions are used, or else one
  /// region of all pixels.
  std::string regions;
  std::optional<Binning> rings;              ///< Makes the regions rings of the file's geometry.
  std::optional<std::uint64_t> static_bins;  ///< The default is the file's.
  double hot_factor = XpcsConfig().hot_factor;
  bool leave_out_hot = false;
  std::optional<DecayFitConfig> fit;
  std::uint64_t first = 0, binning = 1;
  std::optional<std::uint64_t> last, largest_lag;
  std::uint64_t two_time_side = 4096;  ///< 0 for no maps.
  std::optional<double> frame_time;
  std::uint64_t memory_mb = LimitsConfig().memory_mb;
  DeviceConfig device;
};

/// Returns a one-line summary, and below it the table of the fits, if any. Throws InputError, before any long
/// work, for bad input or if the work would exceed `memory_mb`.
std::string correlate_file(const CorrelateOptions& options);

}  // namespace scatterd
