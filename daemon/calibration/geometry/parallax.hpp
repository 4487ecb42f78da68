#pragma once

#include <vector>

#include "daemon/calibration/geometry/sensor.hpp"

namespace scatterd {

/// How much further from the point of normal incidence a photon is recorded, on average, than where it
/// entered the sensor. `attenuation` is in 1/m, `incidence` in radians, and lengths are in metres.
double parallax_shift(double attenuation, std::optional<double> thickness, double incidence);

/// Corrects positions on a flat sensor for `parallax_shift`.
class Parallax {
 public:
  /// Throws InputError as `attenuation_of` does.
  Parallax(const Sensor& sensor, double wavelength, double distance);

  /// The radius at which a photon entered the sensor, divided by the radius at which it was recorded. Both
  /// are measured from the point of normal incidence.
  double contraction(double recorded_radius) const;

 private:
  double distance_;
  std::vector<double> table_;  ///< At even steps of radius / (radius + distance), from 0 to 1.
};

}  // namespace scatterd
