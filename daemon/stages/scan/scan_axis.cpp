#include "daemon/stages/scan/scan_axis.hpp"

#include <algorithm>
#include <cmath>

namespace scatterd {

ScanAxis::ScanAxis(const ScanAxisConfig& config, bool is_rotation) : is_rotation_(is_rotation) {
  for (const double position : config.positions) sorted_.emplace_back(position, size());
  std::ranges::sort(sorted_);
  if (size() < 2) return;
  low_ = std::lerp(sorted_[0].first, sorted_[1].first, -0.5);
  high_ = std::lerp(sorted_.back().first, sorted_[size() - 2].first, -0.5);
}

std::optional<ScanAxis::Match> ScanAxis::match(double position) const {
  if (!std::isfinite(position)) return std::nullopt;
  const auto is_inside = [&] { return position >= low_ && position <= high_; };
  if (is_rotation_ && !is_inside()) position -= 360 * std::floor((position - low_) / 360);
  if (!is_inside()) return std::nullopt;
  auto nearest = std::ranges::lower_bound(sorted_, std::pair(position, std::uint32_t{0}));
  if (nearest == sorted_.end() ||
      (nearest != sorted_.begin() && position - std::prev(nearest)->first < nearest->first - position))
    --nearest;
  return Match{nearest->second, position - nearest->first};
}

}  // namespace scatterd
