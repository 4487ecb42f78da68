#include "daemon/calibration/geometry/footprints.hpp"

#include <numbers>

namespace scatterd {
namespace {

/// atan2 in degrees, by way of atan, which takes half the time.
double azimuth_of(const Point& p) {
  constexpr double degrees = 180 / std::numbers::pi;
  if (p.x == 0) return degrees * std::atan2(p.y, p.x);
  const double angle = degrees * std::atan(p.y / p.x);
  return p.x > 0 ? angle : angle + std::copysign(180, p.y);
}

}  // namespace

RowFootprints::RowFootprints(const Scene& scene, bool with_azimuth)
    : scene_(&scene), with_azimuth_(with_azimuth), stride_(scene.layout.shares_corners() ? 1 : 2) {}

void RowFootprints::project_into(Line& line) {
  scene_->placement.to_laboratory(points_);
  line.radial.resize(points_.size());
  scene_->unit.evaluate(points_, line.radial);
  if (!with_azimuth_) return;
  line.azimuth.resize(points_.size());
  std::ranges::transform(points_, line.azimuth.begin(), azimuth_of);
}

void RowFootprints::load(std::uint32_t row) {
  const Layout& layout = scene_->layout;
  if (scene_->split != Split::full) {
    layout.centres(row, points_);
    project_into(centres_);
  }
  if (scene_->split == Split::no) return;
  if (layout.shares_corners() && next_row_ == row) {
    std::swap(before_, after_);
  } else {
    layout.corners(row, 0, points_);
    project_into(before_);
  }
  layout.corners(row, 1, points_);
  project_into(after_);
  next_row_ = row + 1;
}

Interval RowFootprints::azimuth(std::size_t column) const {
  if (scene_->split == Split::full) return span_of(azimuth_corners(column));
  const double centre = centres_.azimuth[column];
  double reach = 0;
  if (scene_->split == Split::bbox) {
    for (const double corner : wrapped_azimuth_corners(column)) {
      const double apart = std::abs(corner - centre);
      reach = std::max(reach, std::min(apart, 360 - apart));
    }
  }
  return {centre - reach, centre + reach};
}

Corners RowFootprints::azimuth_corners(std::size_t column) const {
  Corners corners = wrapped_azimuth_corners(column);
  if (const Interval span = span_of(corners); span.high - span.low <= 180) return corners;
  double sum = 0;
  for (double& corner : corners) sum += corner += corner < 0 ? 360 : 0;
  if (sum / 4 > 180) {
    for (double& corner : corners) corner -= 360;
  }
  return corners;
}

}  // namespace scatterd
