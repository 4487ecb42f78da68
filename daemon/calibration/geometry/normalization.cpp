// Solid angle and polarization.
#include <cmath>

#include "daemon/base/parallel.hpp"
#include "daemon/calibration/geometry/layout.hpp"
#include "daemon/calibration/geometry/placement.hpp"

namespace scatterd {
namespace {

/// A unit normal for each pixel of a row of listed corners: the cross product of its diagonals.
std::vector<Point> normals_of(const Layout& layout, std::uint32_t row) {
  std::vector<Point> before, after, normals;
  layout.corners(row, 0, before);
  layout.corners(row, 1, after);
  const auto between = [](const Point& a, const Point& b) { return Point{b.y - a.y, b.x - a.x, b.z - a.z}; };
  for (std::size_t i = 0; i < before.size(); i += 2) {
    const Point u = between(before[i], after[i + 1]), v = between(after[i], before[i + 1]);
    const Point n{u.x * v.z - u.z * v.x, u.z * v.y - u.y * v.z, u.y * v.x - u.x * v.y};
    const double length = std::sqrt(dot(n, n));
    normals.push_back({n.y / length, n.x / length, n.z / length});
  }
  return normals;
}

/// The cube of the cosine of incidence, so 1 at the point of normal incidence.
std::vector<double> solid_angles(const Layout& layout, const Placement& placement, bool flat,
                                 std::uint32_t row, const std::vector<Point>& centres) {
  std::vector<double> factors = layout.relative_areas(row);
  const std::vector<Point> normals = flat ? std::vector<Point>() : normals_of(layout, row);
  for (std::size_t i = 0; i < factors.size(); ++i) {
    const Point ray = placement.from_sample(centres[i]);
    const double cosine = std::abs(flat ? ray.z : dot(ray, normals[i])) / std::sqrt(dot(ray, ray));
    factors[i] *= cosine * cosine * cosine;
  }
  return factors;
}

/// (1 + cos²2θ - factor cos 2χ sin²2θ) / 2, with the angles written out in coordinates.
double polarization_at(const Point& p, double factor) {
  return (1 + (p.z * p.z - factor * (p.x * p.x - p.y * p.y)) / dot(p, p)) / 2;
}

}  // namespace

std::vector<float> geometric_normalization(const Geometry& geometry, Shape shape,
                                           const GeometricCorrections& corrections) {
  const Layout layout(*geometry.detector, shape);
  const Placement placement(geometry);
  std::vector<float> normalization(shape.pixels());
  const double steradians =
      corrections.absolute ? layout.pixel_area() / (geometry.distance * geometry.distance) : 1;
  parallel_for(shape.rows, [&](std::size_t index) {
    const auto row = static_cast<std::uint32_t>(index);
    std::vector<Point> centres;
    layout.centres(row, centres);
    std::vector<double> factors = corrections.solid_angle
                                      ? solid_angles(layout, placement, geometry.detector->flat, row, centres)
                                      : std::vector<double>(shape.columns, 1);
    if (const auto polarization = corrections.polarization) {
      placement.to_laboratory(centres);
      for (std::size_t i = 0; i < factors.size(); ++i)
        factors[i] *= polarization_at(centres[i], *polarization);
    }
    // A pixel without a position has no share in any bin; 0 keeps NaN out of the sums all the same.
    for (std::size_t i = 0; i < factors.size(); ++i) {
      normalization[index * shape.columns + i] =
          std::isfinite(factors[i]) ? static_cast<float>(steradians * factors[i]) : 0;
    }
  });
  return normalization;
}

}  // namespace scatterd
