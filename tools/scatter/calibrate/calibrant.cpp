#include "tools/scatter/calibrate/calibrant.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/calibration/crystal.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd::calibrate {
namespace {

/// Lines are used up to a scattering angle of 80°, and at most so many of them.
constexpr double max_sine = 0.643;
constexpr std::size_t max_lines = 250;

struct Standard {
  const char *name, *alias, *space_group;
  double a, c, gamma;
  const char* atoms;  ///< Each has an element, x, y, z and U.
};

// The cells are those of NIST's standard reference materials 660c, 674b, 640e and 676a.
constexpr auto standards = std::to_array<Standard>({
    {"LaB6", "lab6", "P m -3 m", 4.156826, 4.156826, 90, "La 0 0 0 0.005 B 0.1996 0.5 0.5 0.004"},
    {"CeO2", "ceria", "F m -3 m", 5.411651, 5.411651, 90, "Ce 0 0 0 0.003 O 0.25 0.25 0.25 0.006"},
    {"Si", "silicon", "F d -3 m:1", 5.431179, 5.431179, 90, "Si 0 0 0 0.006"},
    {"Al2O3", "corundum", "R -3 c", 4.759355, 12.99231, 120, "Al 0 0 0.35216 0.003 O 0.30624 0 0.25 0.003"},
});

std::string cif_of(const Standard& standard) {
  return fmt::format(
      "data_standard _cell_length_a {0} _cell_length_b {0} _cell_length_c {1} _cell_angle_gamma {2}\n"
      "_space_group_name_H-M_alt '{3}' loop_ _atom_site_label _atom_site_fract_x _atom_site_fract_y\n"
      "_atom_site_fract_z _atom_site_U_iso_or_equiv {4}\n",
      standard.a, standard.c, standard.gamma, standard.space_group, standard.atoms);
}

void add_line(std::vector<Line>& lines, double spacing, double strength, double angstroms) {
  const double sine = angstroms / (2 * spacing);
  if (!lines.empty() && lines.back().spacing < spacing * (1 + 1e-7)) {
    lines.back().strength += strength;
  } else if (sine < max_sine && lines.size() < max_lines) {
    lines.push_back({spacing, sine, tangent_of(sine), strength});
  }
}

std::vector<Line> lines_of(const Crystal& crystal, double angstroms) {
  // A large cell has more than enough lines long before the angle ends.
  const Cell& cell = crystal.cell();
  const double least_spacing =
      std::max(angstroms / (2 * max_sine), std::cbrt(cell[0] * cell[1] * cell[2]) / 20);
  std::vector<Line> lines;
  for (const PowderLine& line : crystal.lines(least_spacing)) {
    const double lorentz = line.spacing * line.spacing;
    add_line(lines, line.spacing, line.multiplicity * line.f_squared * lorentz, angstroms);
  }
  return lines;
}

/// These are the orders of its layers' spacing, up to where the lines of its chains begin.
std::vector<Line> silver_behenate(double angstroms) {
  std::vector<Line> lines;
  for (int order = 1; order <= 12; ++order) add_line(lines, 58.380 / order, std::pow(order, -1.7), angstroms);
  return lines;
}

Calibrant named(const std::string& name, double angstroms) {
  const std::string key = lowercase(name);
  if (key == "agbh" || key == "agbe" || key == "silver behenate") return {"AgBh", silver_behenate(angstroms)};
  for (const Standard& standard : standards) {
    if (key == lowercase(standard.name) || key == standard.alias)
      return {standard.name, lines_of(Crystal(cif_of(standard), standard.name), angstroms)};
  }
  if (!std::filesystem::exists(name))
    throw InputError("the calibrant {} is not LaB6, CeO2, Si, Al2O3, AgBh or a CIF file", quoted_text(name));
  return {quoted_text(name), lines_of(Crystal(name), angstroms)};
}

}  // namespace

double tangent_of(double sine) {
  return 2 * sine * std::sqrt(1 - sine * sine) / (1 - 2 * sine * sine);
}

Calibrant find_calibrant(const std::string& name, double wavelength) {
  Calibrant calibrant = named(name, wavelength * 1e10);
  if (calibrant.lines.size() < 3) {
    throw InputError("{} has fewer than 3 rings below 80° at a wavelength of {:.5g} m", calibrant.name,
                     wavelength);
  }
  return calibrant;
}

}  // namespace scatterd::calibrate
