#include "daemon/calibration/geometry/fibre.hpp"

#include <cmath>
#include <numbers>

#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr double degree = std::numbers::pi / 180;

/// What a sample orientation does to the detector's axes: it may swap them, and then gives each a sign.
struct Orientation {
  bool swaps;
  double horizontal, vertical;
};

constexpr auto orientations = std::to_array<Orientation>({{false, 1, 1},
                                                          {false, -1, 1},
                                                          {false, -1, -1},
                                                          {false, 1, -1},
                                                          {true, -1, -1},
                                                          {true, -1, 1},
                                                          {true, 1, 1},
                                                          {true, 1, -1}});

double elevation_of(const Point& ray) {
  return std::atan2(ray.y, std::sqrt(ray.x * ray.x + ray.z * ray.z));
}

double in_plane_part(const Point& q) {
  return (q.x > 0 ? 1 : -1) * std::sqrt(q.x * q.x + q.z * q.z);
}

}  // namespace

SampleFrame::SampleFrame(const Grazing& grazing)
    : orientation_(grazing.sample_orientation),
      cos_incidence_(std::cos(grazing.incidence_deg * degree)),
      sin_incidence_(std::sin(grazing.incidence_deg * degree)),
      cos_tilt_(std::cos(grazing.tilt_deg * degree)),
      sin_tilt_(std::sin(grazing.tilt_deg * degree)) {
  if (orientation_ - 1 >= orientations.size())
    throw InputError("the sample orientation is {}, but must be from 1 to 8", orientation_);
}

Point SampleFrame::oriented(const Point& position) const {
  const auto [swaps, horizontal, vertical] = orientations[orientation_ - 1];
  return {vertical * (swaps ? position.x : position.y), horizontal * (swaps ? position.y : position.x),
          position.z};
}

/// Gives q with y along the surface's normal, and z along the beam's path on the surface.
Point SampleFrame::q_of(const Point& ray) const {
  const double length = std::sqrt(ray.y * ray.y + ray.x * ray.x + ray.z * ray.z);
  const Point q{ray.y / length, ray.x / length, ray.z / length - 1};
  const double up = cos_incidence_ * q.y - sin_incidence_ * q.z;
  return {cos_tilt_ * up - sin_tilt_ * q.x, cos_tilt_ * q.x + sin_tilt_ * up,
          cos_incidence_ * q.z + sin_incidence_ * q.y};
}

/// For the exit angles pyFAI turns by both angles the other way than for q, and so does this.
Point SampleFrame::exit_of(const Point& ray) const {
  const double up = cos_incidence_ * ray.y + sin_incidence_ * ray.z;
  return {cos_tilt_ * up + sin_tilt_ * ray.x, cos_tilt_ * ray.x - sin_tilt_ * up,
          cos_incidence_ * ray.z - sin_incidence_ * ray.y};
}

double SampleFrame::value(FibreQuantity quantity, const Point& position) const {
  const Point ray = oriented(position);
  switch (quantity) {
    case FibreQuantity::q_horizontal:
      return q_of(ray).x;
    case FibreQuantity::q_out_of_plane:
      return q_of(ray).y;
    case FibreQuantity::q_along_beam:
      return q_of(ray).z;
    case FibreQuantity::q_in_plane:
      return in_plane_part(q_of(ray));
    case FibreQuantity::chi: {
      const Point q = q_of(ray);
      return std::atan2(in_plane_part(q), q.y);
    }
    case FibreQuantity::exit_vertical:
      return elevation_of(exit_of(ray));
    case FibreQuantity::exit_horizontal: {
      const Point exit = exit_of(ray);
      return std::atan2(exit.x, exit.z);
    }
    case FibreQuantity::scattering_vertical:
      return elevation_of(ray);
    case FibreQuantity::scattering_horizontal:
      break;
  }
  return std::atan2(ray.x, ray.z);
}

}  // namespace scatterd
