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
    : scene_(&scene),
      with_azimuth_(with_azimuth),
      has_wedge_(scene.has_wedge()),
      stride_(scene.layout.shares_corners() ? 1 : 2) {}

void RowFootprints::evaluate(std::span<const Point> points, Coordinates& coordinates) const {
  coordinates.radial.resize(points.size());
  scene_->unit.evaluate(points, coordinates.radial);
  if (!with_azimuth_) return;
  coordinates.azimuth.resize(points.size());
  if (const std::optional<RadialUnit>& second = scene_->second) {
    second->evaluate(points, coordinates.azimuth);
  } else {
    std::ranges::transform(points, coordinates.azimuth.begin(), azimuth_of);
  }
}

void RowFootprints::project_into(Line& line) {
  scene_->placement.to_laboratory(points_);
  evaluate(points_, line);
  if (!has_wedge_) return;
  line.points = points_;
  line.is_right.resize(points_.size());
  std::ranges::transform(points_, line.is_right.begin(),
                         [&](const Point& p) { return scene_->unit.sample().is_right_of_wedge(p); });
}

Coordinates RowFootprints::samples(std::size_t column, std::size_t side) const {
  const auto between = [side](const Point& from, const Point& to, std::size_t step) {
    const double share = (static_cast<double>(step) + 0.5) / static_cast<double>(side);
    return Point{std::lerp(from.y, to.y, share), std::lerp(from.x, to.x, share),
                 std::lerp(from.z, to.z, share)};
  };
  const std::size_t at = column * stride_;
  std::vector<Point> points;
  points.reserve(side * side);
  for (std::size_t down = 0; down < side; ++down) {
    const Point left = between(before_.points[at], after_.points[at], down);
    const Point right = between(before_.points[at + 1], after_.points[at + 1], down);
    for (std::size_t across = 0; across < side; ++across) points.push_back(between(left, right, across));
  }
  Coordinates coordinates;
  evaluate(points, coordinates);
  return coordinates;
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
  if (scene_->second) return extent_along(&Line::azimuth, column);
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
  if (const Interval span = span_of(corners); scene_->second || span.high - span.low <= 180) return corners;
  double sum = 0;
  for (double& corner : corners) sum += corner += corner < 0 ? 360 : 0;
  if (sum / 4 > 180) {
    for (double& corner : corners) corner -= 360;
  }
  return corners;
}

}  // namespace scatterd
