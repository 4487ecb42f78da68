#include "daemon/calibration/geometry/parallax.hpp"

#include <algorithm>
#include <cmath>

namespace scatterd {

double parallax_shift(double attenuation, std::optional<double> thickness, double incidence) {
  const double unbounded = std::sin(incidence) / attenuation;
  if (!thickness) return unbounded;
  // The mean of an exponential distribution that is cut off after `path` attenuation lengths.
  const double path = attenuation * *thickness / std::cos(incidence);
  return unbounded * (1 - path / std::expm1(path));
}

Parallax::Parallax(const Sensor& sensor, double wavelength, double distance) : distance_(distance) {
  constexpr int steps = 2048, halvings = 44;
  const double attenuation = attenuation_of(sensor.material, wavelength);
  for (int step = 0; step < steps; ++step) {
    const double place = std::max(1e-6, double(step) / steps);
    const double recorded = distance * place / (1 - place);
    double low = 0, high = 1;
    for (int i = 0; i < halvings; ++i) {
      const double middle = (low + high) / 2, entry = middle * recorded;
      const double shift = parallax_shift(attenuation, sensor.thickness, std::atan(entry / distance));
      (entry + shift > recorded ? high : low) = middle;
    }
    table_.push_back(high);
  }
  table_.push_back(1);
}

double Parallax::contraction(double recorded_radius) const {
  if (!std::isfinite(recorded_radius)) return 1;
  const double place = double(table_.size() - 1) * recorded_radius / (recorded_radius + distance_);
  const std::size_t below = std::min(static_cast<std::size_t>(place), table_.size() - 2);
  return table_[below] + (place - double(below)) * (table_[below + 1] - table_[below]);
}

}  // namespace scatterd
