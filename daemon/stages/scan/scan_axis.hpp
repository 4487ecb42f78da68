#pragma once

#include <cmath>

#include "scatterd/config.hpp"

namespace scatterd {

/// Finds the point of one axis of a scan that a measured position belongs to.
class ScanAxis {
 public:
  /// With `is_rotation`, positions that differ by whole turns of 360 are the same.
  ScanAxis(const ScanAxisConfig& config, bool is_rotation);

  struct Match {
    std::uint32_t index;  ///< In the config's `positions`.
    double offset;        ///< The measured position less that of the point.
  };
  /// Gives the nearest point, or nothing for NaN and for a position more than half a step beyond the ends.
  std::optional<Match> match(double position) const;

  std::uint32_t size() const { return static_cast<std::uint32_t>(sorted_.size()); }

 private:
  std::vector<std::pair<double, std::uint32_t>> sorted_;
  double low_ = -HUGE_VAL, high_ = HUGE_VAL;  ///< An axis of one point takes every position.
  bool is_rotation_;
};

}  // namespace scatterd
