#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "daemon/calibration/crystal.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/command.hpp"

namespace scatterd {
namespace {

struct Options {
  std::string cif;
  std::optional<double> wavelength;
  double least_spacing = 1;
};

/// Names the parameters of the cell that symmetry leaves free, as in "a=b c".
std::string free_parameters(const std::array<int, 6>& ties) {
  std::string text;
  for (int first = 0; first < 6; ++first) {
    for (int i = first; i < 6; ++i) {
      if (ties[i] == first) text += fmt::format("{}{}", i == first ? " " : "=", cell_parameter_names[i]);
    }
  }
  return text;
}

int run(const Options& options) {
  constexpr double pi = std::numbers::pi;
  if (!(options.least_spacing > 0)) throw InputError("--least-spacing must be above 0");
  const double wavelength = options.wavelength.value_or(0) * 1e10;
  if (options.wavelength && !(wavelength > 0.001 && wavelength < 1000))
    throw InputError("--wavelength is in metres, such as 1.5406e-10, and cannot be {}", *options.wavelength);
  const Crystal crystal(options.cif);
  const std::vector<PowderLine> lines = crystal.lines(std::max(options.least_spacing, wavelength / 2));
  fmt::print("# space group: {}\n# cell: {}\n# free:{}\n# mass: {:.3f} Da\n", crystal.space_group(),
             fmt::join(crystal.cell(), " "), free_parameters(crystal.cell_ties()), crystal.cell_mass());
  fmt::print("#  h    k    l {:>11} {:>12} {:>13} {:>11}{}\n", "d_A", "multiplicity", "F^2", "q_nm^-1",
             options.wavelength ? "     2th_deg" : "");
  for (const PowderLine& line : lines) {
    fmt::print("{:4} {:11.6f} {:12} {:13.7g} {:11.5f}", fmt::join(line.hkl, " "), line.spacing,
               line.multiplicity, line.f_squared, 20 * pi / line.spacing);
    if (options.wavelength) fmt::print(" {:11.5f}", std::asin(wavelength / (2 * line.spacing)) * 360 / pi);
    fmt::print("\n");
  }
  return 0;
}

Command make() {
  const auto options = std::make_shared<Options>();
  return {{{"CIF", &options->cif, "A crystal structure", true},
           {"--wavelength", &options->wavelength, "In metres; adds each line's scattering angle"},
           {"--least-spacing", &options->least_spacing, "The spacing at which the list ends, in ångströms"}},
          [options] { return run(*options); }};
}

const Subcommand registered("lines", "List the powder lines of a CIF file", make);

}  // namespace
}  // namespace scatterd
