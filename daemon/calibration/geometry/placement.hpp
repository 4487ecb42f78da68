#pragma once

#include <span>

#include "daemon/calibration/geometry/geometry.hpp"
#include "daemon/calibration/geometry/parallax.hpp"
#include "daemon/calibration/geometry/point.hpp"

namespace scatterd {

/// Transforms detector coordinates to laboratory ones, with the sample at the origin and z along the beam.
class Placement {
 public:
  explicit Placement(const Geometry& geometry);

  /// `p` relative to the sample, but still along the detector's axes and without the parallax correction.
  Point from_sample(const Point& p) const { return {p.y - origin_.y, p.x - origin_.x, p.z - origin_.z}; }

  void to_laboratory(std::span<Point> points) const;

 private:
  Point origin_;  ///< The sample, in the detector's coordinates.
  std::array<Point, 3> rotation_;
  std::optional<Parallax> parallax_;
};

inline double dot(const Point& a, const Point& b) {
  return a.y * b.y + a.x * b.x + a.z * b.z;
}

}  // namespace scatterd
