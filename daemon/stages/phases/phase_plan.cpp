#include "daemon/stages/phases/phase_plan.hpp"

#include <cmath>
#include <numbers>

#include "daemon/calibration/crystal.hpp"
#include "daemon/stages/fit/fit_values.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr double two_pi = 2 * std::numbers::pi;
constexpr std::size_t least_bins = 60, most_bins = 32768, most_lines = 1000, most_strong_lines = 48;
/// A phase has an amount, a width, its slope and a mix, beside its cell. The kernel keeps two matrices of
/// them all in local memory.
constexpr cl_uint shape_parameters = 4, most_parameters = 48;
constexpr std::size_t background_pieces = 16, least_piece = 30;

std::array<int, 6> ties_of(const PhaseConfig& phase) {
  return phase.crystal.content ? phase.crystal.content->cell_ties() : std::array{0, 1, 2, 3, 4, 5};
}

double volume_of(const std::array<double, 6>& cell) {
  return cell[0] * cell[1] * cell[2] *
         std::sqrt(1 - cell[3] * cell[3] - cell[4] * cell[4] - cell[5] * cell[5] +
                   2 * cell[3] * cell[4] * cell[5]);
}

PhasePlan cell_plan(const PhaseConfig& phase) {
  PhasePlan plan{.cell = phase.crystal.content->cell(), .max_strain = phase.max_strain};
  const std::array<int, 6> ties = ties_of(phase);
  for (std::size_t i = 0; i < ties.size(); ++i) {
    if (i >= 3) plan.cell.at(i) = std::cos(plan.cell.at(i) * std::numbers::pi / 180);
    const int tie = ties.at(i);
    plan.cell_parameter.at(i) = tie < 0                  ? -1
                                : std::cmp_equal(tie, i) ? static_cast<cl_int>(plan.cell_parameters++)
                                                         : plan.cell_parameter.at(tie);
  }
  return plan;
}

void keep_strongest(std::vector<LinePlan>& lines, std::size_t most) {
  std::ranges::stable_sort(lines, std::greater(), &LinePlan::area);
  std::erase_if(lines,
                [least = 1e-4 * lines.front().area](const LinePlan& line) { return line.area < least; });
  lines.resize(std::min(lines.size(), most));
  std::ranges::stable_sort(lines, {}, &LinePlan::q);
}

/// A line's area in q is that of a powder with no texture and no thermal motion beyond the CIF's, for a mass
/// that is the same for all phases.
std::vector<LinePlan> lines_of(const PhaseConfig& phase, const PhasePlan& plan, double low, double high) {
  const Crystal& crystal = *phase.crystal.content;
  const double play = 1 + phase.max_strain, per_mass = 1 / (volume_of(plan.cell) * crystal.cell_mass());
  std::vector<LinePlan> lines;
  for (const PowderLine& line : crystal.lines(two_pi / (high * play))) {
    const double q = two_pi / line.spacing, h = two_pi * line.hkl[0], k = two_pi * line.hkl[1],
                 l = two_pi * line.hkl[2];
    if (q * play >= low)
      lines.push_back({{h * h, k * k, l * l, 2 * k * l, 2 * h * l, 2 * h * k},
                       q,
                       per_mass * line.multiplicity * line.f_squared / (q * q)});
  }
  if (std::ranges::none_of(
          lines, [&](const LinePlan& line) { return line.q > low && line.q < high && line.area > 0; }))
    throw InputError("it has no line between q = {:.4g} and {:.4g} 1/Å, which is the range of the fit", low,
                     high);
  keep_strongest(lines, most_lines);
  return lines;
}

void add_phase(PatternPlan& pattern, const PhaseConfig& phase, cl_uint place) {
  PhasePlan plan = cell_plan(phase);
  plan.place = place;
  plan.first_parameter =
      std::exchange(pattern.parameters, pattern.parameters + shape_parameters + plan.cell_parameters);
  std::vector<LinePlan> lines = lines_of(phase, plan, pattern.q.front(), pattern.q.back());
  plan.first_line = to_u32(pattern.lines.size());
  plan.lines = to_u32(lines.size());
  pattern.lines.insert(pattern.lines.end(), lines.begin(), lines.end());
  // In the search, weak lines must count too: they may be all that shows one of the cell's parameters.
  keep_strongest(lines, most_strong_lines);
  for (LinePlan& line : lines) line.area = std::sqrt(line.area);
  plan.first_strong = to_u32(pattern.lines.size());
  plan.strong = to_u32(lines.size());
  pattern.lines.insert(pattern.lines.end(), lines.begin(), lines.end());
  pattern.phases.push_back(plan);
}

PatternPlan axis_plan(const CurveInputs& inputs, const std::string& user) {
  const std::vector<double> all = inputs.radial_in("q_A^-1", user);
  const auto [first, last] = inputs.bins_in(inputs.integration().phase_range);
  const std::size_t bins = last - first;
  if (bins < least_bins || bins > most_bins)
    throw InputError("{} needs from {} to {} bins, and has {}; see bins and phase_range", user, least_bins,
                     most_bins, bins);
  PatternPlan plan{.first = first, .q = {all.begin() + first, all.begin() + last}};
  if (plan.q.front() > plan.q.back()) {
    std::ranges::reverse(plan.q);
    plan.first = last - 1;
    plan.direction = -1;
  }
  if (std::ranges::adjacent_find(plan.q, [](double one, double next) { return !(one < next); }) !=
      plan.q.end())
    throw InputError("{} needs an axis on which q only rises or only falls", user);
  plan.piece = to_u32(divide_up(bins, std::min(background_pieces, bins / least_piece)));
  for (std::size_t step = 0; step < 2 * bins; ++step) {
    const double q = std::lerp(plan.q.front(), plan.q.back(),
                               static_cast<double>(step) / static_cast<double>(2 * bins - 1));
    const auto after = std::lower_bound(plan.q.begin() + 1, plan.q.end() - 1, q);
    plan.bin_at.push_back(static_cast<double>(after - plan.q.begin()) -
                          (after[0] - q) / (after[0] - after[-1]));
  }
  return plan;
}

}  // namespace

std::vector<Column> values_of_phase(const PhaseConfig& phase) {
  FitValues values(phase.name);
  values.add_with_error("fraction").add_with_error("amount").add_with_error("volume", "angstrom^3");
  const std::array<int, 6> ties = ties_of(phase);
  for (std::size_t i = 0; i < ties.size(); ++i) {
    if (std::cmp_equal(ties.at(i), i))
      values.add_with_error(cell_parameter_names.at(i), i < 3 ? "angstrom" : "degrees");
  }
  return values.columns;
}

PatternPlan plan_pattern(const CurveInputs& inputs) {
  const std::string user = "the fit of the phases of " + quoted_text(inputs.integration().name);
  PatternPlan plan = axis_plan(inputs, user);
  std::size_t place = 0;
  for (const PhaseConfig& phase : inputs.integration().phases) {
    try {
      add_phase(plan, phase, to_u32(std::exchange(place, place + values_of_phase(phase).size())));
    } catch (const InputError& error) {
      throw InputError("the phase {}, from {}: {}", quoted_text(phase.name), phase.cif.string(),
                       error.what());
    }
  }
  if (plan.parameters > most_parameters) {
    throw InputError("{} has {} parameters, past the limit of {}; each phase has {} and those of its cell",
                     user, plan.parameters, most_parameters, shape_parameters);
  }
  return plan;
}

}  // namespace scatterd
