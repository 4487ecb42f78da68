// The shape of powder rings on a flat detector. All lengths are in pixels.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "daemon/base/least_squares.hpp"

namespace scatterd::calibrate {

/// A position or a direction in the detector's plane.
struct Vec {
  double y = 0, x = 0;

  Vec operator+(Vec other) const { return {y + other.y, x + other.x}; }
  Vec operator-(Vec other) const { return {y - other.y, x - other.x}; }
  Vec operator*(double factor) const { return {y * factor, x * factor}; }
  double dot(Vec other) const { return y * other.y + x * other.x; }
  double cross(Vec other) const { return y * other.x - x * other.y; }
  double length() const { return std::sqrt(dot(*this)); }
  double angle() const { return std::atan2(y, x); }
};

/// The nested curves in which cones round the beam cut the detector. Each has a radius, which is the one that
/// it would have on a detector that is square to the beam.
struct Conics {
  Vec centre;
  Vec keystone;  ///< The relative gain in depth along the beam, for each pixel from the centre.
  double yy = 1, xx = 1, yx = 0;  ///< The quadratic form that gives the squared distance from the beam.

  struct Local {
    double radius;
    Vec gradient;
  };

  Local at(Vec point) const {
    const Vec v = point - centre, formed{yy * v.y + yx * v.x, yx * v.y + xx * v.x};
    const double from_beam = std::sqrt(std::max(v.dot(formed), 1e-12));
    // Towards a scattering angle of 90° the radius would grow without bound.
    constexpr double least_depth = 0.02;
    const double depth = 1 + keystone.dot(v);
    const double nearness = 1 / std::max(depth, least_depth), radius = from_beam * nearness;
    return {radius, (formed * (1 / from_beam) - keystone * (depth > least_depth ? radius : 0)) * nearness};
  }

  /// How far `point` lies outside the curve of that radius, on the detector.
  double offset(Vec point, double radius) const {
    const Local local = at(point);
    return (local.radius - radius) / std::max(local.gradient.length(), 1e-9);
  }

  /// Moves a point across the curves, to the one of that radius, which must be near.
  Vec moved_to(Vec point, double radius) const {
    const Local local = at(point);
    return point + local.gradient * ((radius - local.radius) / local.gradient.dot(local.gradient));
  }
};

/// Where the detector stands.
struct Pose {
  static constexpr double max_lean = 0.72;  ///< A fit that leans further, past 45°, has gone astray.

  Vec centre;  ///< Where the beam meets the detector's plane.
  Vec lean;    ///< The part of the beam's direction that lies in that plane. Its length is sin(tilt).
  double distance = 0;  ///< From the sample to `centre`.

  Conics conics() const {
    return {centre, lean * (1 / distance), 1 - lean.y * lean.y, 1 - lean.x * lean.x, -lean.y * lean.x};
  }
  double tilt() const { return std::asin(std::min(lean.length(), 1.0)); }

  /// Takes five steps of a fit, each of which moves rings by about as many pixels.
  Pose stepped(std::span<const double> steps) const {
    return {centre + Vec{steps[0], steps[1]}, lean + Vec{steps[2], steps[3]} * 3e-3,
            distance * std::exp(steps[4] * 1e-3)};
  }
};

/// Gives the residual whose square is Cauchy's loss, under which an outlier has little pull.
inline double softened(double residual) {
  return std::copysign(std::sqrt(std::log1p(residual * residual)), residual);
}

/// Fits `size` steps away from a start, so they begin as zeros. `chi2` is infinite if there is no fit.
inline LeastSquares fit_steps(std::size_t size, std::size_t count, const Residuals& residuals,
                              Patience patience = {1e-6, 30}) {
  // MINPACK's differences are relative to each parameter, and would vanish for one near zero.
  constexpr double origin = 1000;
  std::vector<double> steps(size);
  const auto shifted = [&](std::span<const double> parameters, std::span<double> out) {
    for (std::size_t i = 0; i < size; ++i) steps[i] = parameters[i] - origin;
    residuals(steps, out);
  };
  LeastSquares fit = fit_least_squares(shifted, count, std::vector(size, origin), patience);
  for (double& parameter : fit.parameters) parameter -= origin;
  if (count < size || !std::isfinite(fit.chi2)) return {std::vector(size, 0.0), {}, INFINITY};
  return fit;
}

/// Gives the value that `share` of the values are below, or 0 if there are none.
inline double quantile(std::vector<double> values, double share = 0.5) {
  if (values.empty()) return 0;
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

/// Gives at most `most` of the items, evenly spread.
template <class T>
std::vector<T> thinned(const std::vector<T>& items, std::size_t most) {
  if (items.size() <= most) return items;
  std::vector<T> kept;
  kept.reserve(most);
  for (std::size_t i = 0; i < most; ++i) kept.push_back(items[i * items.size() / most]);
  return kept;
}

}  // namespace scatterd::calibrate
