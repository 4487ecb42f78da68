#include "tools/scatter/simulation/powder_phase.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

namespace scatterd {
namespace {

/// q in 1/nm times the spacing in ångströms.
constexpr double q_times_spacing = 20 * std::numbers::pi;

double volume_of(const Cell& cell) {
  const auto cosine = [&](std::size_t angle) { return std::cos(cell.at(angle) * std::numbers::pi / 180); };
  const double x = cosine(3), y = cosine(4), z = cosine(5);
  return cell[0] * cell[1] * cell[2] * std::sqrt(1 - x * x - y * y - z * z + 2 * x * y * z);
}

}  // namespace

double PowderPattern::operator()(double q) const {
  double sum = 0;
  for (const Line& line : lines_) {
    if (const double away = (q - line.q) / sigma_; std::abs(away) < 8)
      sum += line.area * std::exp(-away * away / 2);
  }
  return sum / (sigma_ * std::sqrt(2 * std::numbers::pi));
}

PowderPhase::PowderPhase(const std::string& cif, double highest_q)
    : crystal_(cif, "a simulated CIF"), lines_(crystal_.lines(q_times_spacing / highest_q)) {}

void PowderPhase::add_to(PowderPattern& pattern, double mass, double stretch) const {
  const double scale = mass / (crystal_.cell_mass() * volume_of(cell()) * std::pow(stretch, 3));
  for (const PowderLine& line : lines_) {
    const double q = q_times_spacing / (line.spacing * stretch);
    pattern.add_line(q, scale * line.multiplicity * line.f_squared / (q * q));
  }
}

std::string cubic_cif(std::string_view name, std::string_view element, std::string_view space_group,
                      double a) {
  return fmt::format(
      "data_{0}\n"
      "_symmetry_space_group_name_H-M '{2}'\n"
      "_cell_length_a {3}\n_cell_length_b {3}\n_cell_length_c {3}\n"
      "_cell_angle_alpha 90\n_cell_angle_beta 90\n_cell_angle_gamma 90\n"
      "loop_\n_atom_site_label\n_atom_site_type_symbol\n"
      "_atom_site_fract_x\n_atom_site_fract_y\n_atom_site_fract_z\n_atom_site_occupancy\n"
      "{1}1 {1} 0 0 0 1\n",
      name, element, space_group, a);
}

}  // namespace scatterd
