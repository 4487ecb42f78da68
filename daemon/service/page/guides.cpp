#include "daemon/service/page/guides.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "daemon/base/numbers.hpp"
#include "daemon/calibration/crystal.hpp"
#include "daemon/calibration/geometry/units.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t most_lines = 100;

Json phase_json(const PhaseConfig& phase, double highest_q) {
  Json json{{"name", phase.name}};
  const std::shared_ptr<const Crystal>& crystal = phase.crystal.content;
  if (!crystal) return json;
  std::vector<PowderLine> lines = crystal->lines(2 * std::numbers::pi / (highest_q * (1 + phase.max_strain)));
  std::ranges::stable_sort(lines, std::greater(), [](const PowderLine& line) {
    return line.multiplicity * line.f_squared * line.spacing * line.spacing;
  });
  lines.resize(std::min(lines.size(), most_lines));
  json["cell"] = crystal->cell();
  json["ties"] = crystal->cell_ties();
  json["lines"] = Json::array();
  for (const PowderLine& line : lines) json["lines"].push_back(line.hkl);
  return json;
}

}  // namespace

Json guides_of(std::vector<double> radial, const std::string& unit, std::optional<double> wavelength,
               const std::vector<PhaseConfig>& phases) {
  Json json{{"q", Json::array()}, {"phases", Json::array()}};
  try {
    convert_unit(radial, unit, "q_A^-1", wavelength);
  } catch (const InputError&) {
    return json;
  }
  double highest = 0;
  for (std::size_t bin = 0; bin < radial.size(); bin += divide_up(radial.size(), most_curve_bins)) {
    json["q"].push_back(radial[bin]);
    highest = std::fmax(highest, radial[bin]);
  }
  for (const PhaseConfig& phase : phases) json["phases"].push_back(phase_json(phase, highest));
  return json;
}

}  // namespace scatterd
