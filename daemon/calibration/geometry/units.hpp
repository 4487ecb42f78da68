#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "daemon/calibration/geometry/fibre.hpp"

namespace scatterd {

struct UnitDefinition;

/// Turns positions seen from the sample, with z along the beam, into values of a radial or a fibre unit.
class RadialUnit {
 public:
  /// Throws InputError for an unknown name, or if the unit needs a wavelength and there is none.
  RadialUnit(std::string_view name, std::optional<double> wavelength, const Grazing& grazing = {});

  bool can_be_negative() const;
  /// Says whether the values jump from one side of the missing wedge to the other.
  bool jumps_at_wedge() const;
  const SampleFrame& sample() const { return sample_; }

  void evaluate(std::span<const Point> points, std::span<double> values) const;

 private:
  const UnitDefinition* definition_;
  double factor_;
  SampleFrame sample_;
};

/// Turns positions in one unit into those in another; one that no angle has becomes NaN. Throws InputError if
/// that needs a wavelength that is not given, or the geometry, as between a radius and an angle, or a fibre
/// unit and any other quantity.
void convert_unit(std::span<double> values, std::string_view from, std::string_view to,
                  std::optional<double> wavelength);

}  // namespace scatterd
