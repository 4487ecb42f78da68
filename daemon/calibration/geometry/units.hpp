#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "daemon/calibration/geometry/point.hpp"

namespace scatterd {

struct UnitDefinition;

/// Turns positions seen from the sample, with z along the beam, into values of a radial unit.
class RadialUnit {
 public:
  /// Throws InputError for an unknown name, or if the unit needs a wavelength and there is none.
  RadialUnit(std::string_view name, std::optional<double> wavelength);

  bool can_be_negative() const;
  void evaluate(std::span<const Point> points, std::span<double> values) const;

 private:
  const UnitDefinition* definition_;
  double factor_;
};

}  // namespace scatterd
