#pragma once

#include <optional>
#include <string>

namespace scatterd {

/// The layer of a detector that absorbs the photons.
struct Sensor {
  std::string material;
  std::optional<double> thickness;  ///< In metres; without one, every photon is absorbed.
};

/// The linear attenuation coefficient in 1/m at a wavelength in m. Throws InputError for a material or
/// an energy that is not tabulated.
double attenuation_of(std::string_view material, double wavelength);

}  // namespace scatterd
