#include "daemon/calibration/geometry/placement.hpp"

#include <cmath>

#include "daemon/calibration/geometry/detector.hpp"

namespace scatterd {

Placement::Placement(const Geometry& geometry) : origin_{geometry.poni1, geometry.poni2, -geometry.distance} {
  const double c1 = std::cos(geometry.rot1), c2 = std::cos(geometry.rot2), c3 = std::cos(geometry.rot3);
  const double s1 = std::sin(geometry.rot1), s2 = std::sin(geometry.rot2), s3 = std::sin(geometry.rot3);
  rotation_ = {{{c2 * c3, c3 * s1 * s2 - c1 * s3, -(c1 * c3 * s2 + s1 * s3)},
                {c2 * s3, c1 * c3 + s1 * s2 * s3, c3 * s1 - c1 * s2 * s3},
                {s2, -c2 * s1, c1 * c2}}};
  const auto& sensor = geometry.detector->sensor;
  if (geometry.parallax && sensor && geometry.wavelength) {
    parallax_.emplace(*sensor, *geometry.wavelength, geometry.distance);
  }
}

void Placement::to_laboratory(std::span<Point> points) const {
  const auto [to_y, to_x, to_z] = rotation_;
  for (Point& point : points) {
    Point p = from_sample(point);
    if (parallax_) {
      const double contraction = parallax_->contraction(std::sqrt(p.y * p.y + p.x * p.x));
      p.y *= contraction;
      p.x *= contraction;
    }
    point = {dot(to_y, p), dot(to_x, p), dot(to_z, p)};
  }
}

std::array<double, 2> beam_centre(const Geometry& geometry) {
  return {geometry.poni2 - geometry.distance * std::tan(geometry.rot1),
          geometry.poni1 + geometry.distance * std::tan(geometry.rot2) / std::cos(geometry.rot1)};
}

}  // namespace scatterd
