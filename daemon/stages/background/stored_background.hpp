#pragma once

#include "daemon/stages/averages/curve_pool.hpp"

namespace scatterd {

/// A background's curve, already divided by its transmission. A bin with no data is NaN.
struct StoredBackground {
  std::string source;  ///< The files or series that it came from, for messages.
  PatternAxes axes;
  std::vector<double> intensity, variance;
  double frames = 0;

  /// Makes this the mean of both, weighted by their frames. Throws InputError if their axes differ.
  void pool_with(const StoredBackground& other);
};

/// Makes a background of pooled sums.
StoredBackground background_of(std::string source, const PatternAxes& axes, const CurvePool::Arrays& sums,
                               std::uint64_t frames, double transmission);

/// Reads an integration's background from a result file: its series' average if it has that, and else its
/// pooled frames. Throws InputError, naming the file.
StoredBackground read_background(const std::filesystem::path& path, const Config& config,
                                 const IntegrationConfig& integration);

/// Says whether a series' name makes it a background.
bool is_background_series(const BackgroundConfig& background, const std::string& series);

}  // namespace scatterd
