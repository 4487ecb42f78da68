// The rings that a calibrant makes.
#pragma once

#include <string>
#include <vector>

namespace scatterd::calibrate {

/// All reflections of one spacing.
struct Line {
  double spacing = 0;   ///< In ångströms.
  double sine = 0;      ///< sin(theta).
  double tangent = 0;   ///< tan(2 theta), which is a ring's radius over the distance.
  double strength = 0;  ///< Roughly proportional to the ring's height.
};

struct Calibrant {
  std::string name;
  std::vector<Line> lines;  ///< The innermost first.
};

/// Gives tan(2 theta) for sin(theta).
double tangent_of(double sine);

/// Takes a standard's name, in any letter case, or the path of a CIF file. Throws InputError.
Calibrant find_calibrant(const std::string& name, double wavelength);

}  // namespace scatterd::calibrate
