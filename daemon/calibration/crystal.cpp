#include "daemon/calibration/crystal.hpp"

#include <algorithm>
#include <complex>
#include <gemmi/it92.hpp>

#include "daemon/base/files.hpp"
#include "daemon/calibration/crystal_atoms.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

struct Crystal::Structure {
  std::string name;
  Cell parameters{};
  std::array<int, 6> ties{};
  gemmi::UnitCell cell;
  CellContent content;
};

namespace {

using gemmi::Miller;

// Each of these takes a few seconds.
constexpr double max_reflections = 2e7, max_terms = 2e8;
constexpr std::size_t max_lines = 100'000;

Cell read_cell(const CifBlock& block) {
  constexpr double least_length = 1, max_length = 1000;
  Cell cell{};
  for (std::size_t i = 0; i < cell.size(); ++i) {
    const std::string tag = fmt::format("_cell_{}_{}", i < 3 ? "length" : "angle", cell_parameter_names[i]);
    const std::optional<double> value = block.number(tag);
    if (i < 3 && !value) throw InputError("it has no cell ({})", tag);
    cell[i] = value.value_or(90);  // This is the default of the CIF dictionary.
    if (i < 3 && (cell[i] < least_length || cell[i] > max_length))
      throw InputError("{} is {}, and must be from {} to {} Å", tag, cell[i], least_length, max_length);
  }
  const double sum = cell[3] + cell[4] + cell[5];
  if (sum > 359 || 2 * std::max({cell[3], cell[4], cell[5]}) > sum - 1)
    throw InputError("no cell has the angles {}, {} and {}°", cell[3], cell[4], cell[5]);
  return cell;
}

/// Gives the number of reflections that symmetry and Friedel's law make equal to `hkl`, if it is the one
/// that stands for them, and otherwise 0. That one has the fewest negative indices, and then the largest.
std::uint32_t multiplicity_of(const Miller& hkl, const gemmi::GroupOps& operations) {
  const auto rank = [](const Miller& m) {
    return std::pair(std::ranges::count_if(m, [](int index) { return index >= 0; }), m);
  };
  const auto own = rank(hkl);
  std::uint32_t unmoved = 0;
  for (const gemmi::Op& op : operations.sym_ops) {
    const Miller turned = op.apply_to_hkl(hkl);
    for (const Miller& mate : {turned, Miller{-turned[0], -turned[1], -turned[2]}}) {
      if (rank(mate) > own) return 0;
      unmoved += mate == hkl;
    }
  }
  return 2 * static_cast<std::uint32_t>(operations.sym_ops.size()) / std::max(unmoved, 1U);
}

/// Gives the squared structure factor, or 0 if the atoms cancel, as they do in silicon's 222.
double f_squared_of(const Miller& hkl, const gemmi::UnitCell& cell, const std::vector<AtomSite>& sites) {
  const double pi = gemmi::pi(), stol2 = cell.calculate_stol_sq(hkl);
  std::complex<double> sum;
  double in_phase = 0;
  for (const AtomSite& site : sites) {
    const double form = site.occupancy * gemmi::IT92<double>::get(site.element.elem).calculate_sf(stol2);
    double damping = std::exp(-gemmi::u_to_b() * site.u_iso * stol2);
    for (const auto& [position, operation] : site.images) {
      if (site.u_aniso) {
        const Miller m = operation.apply_to_hkl(hkl);
        const gemmi::Vec3 scaled(m[0] * cell.ar, m[1] * cell.br, m[2] * cell.cr);
        damping = std::exp(-2 * pi * pi * site.u_aniso->r_u_r(scaled));
      }
      const double phase = 2 * pi * (hkl[0] * position.x + hkl[1] * position.y + hkl[2] * position.z);
      sum += form * std::polar(damping, phase);
      in_phase += std::abs(form) * damping;
    }
  }
  return std::abs(sum) > 1e-9 * in_phase ? std::norm(sum) : 0;
}

}  // namespace

Crystal::Crystal(const std::filesystem::path& cif) : Crystal(read_text_file(cif), cif.string()) {}

Crystal::Crystal(const std::string& text, const std::string& name) {
  try {
    const CifBlock block(text);
    Cell cell = read_cell(block);
    const std::vector<Symmetry> choices = read_symmetry(block, cell);
    const std::array<int, 6> ties = cell_ties_of(choices.front().operations);
    for (std::size_t i = 0; i < cell.size(); ++i) {
      if (ties[i] >= 0) cell[i] = cell[ties[i]];
    }
    const gemmi::UnitCell unit(cell[0], cell[1], cell[2], cell[3], cell[4], cell[5]);
    structure_ =
        std::make_shared<Structure>(Structure{name, cell, ties, unit, read_atoms(block, unit, choices)});
  } catch (const std::runtime_error& error) {
    throw InputError("{}: {}", name, error.what());
  }
}

const Cell& Crystal::cell() const {
  return structure_->parameters;
}

std::array<int, 6> Crystal::cell_ties() const {
  return structure_->ties;
}

const std::string& Crystal::space_group() const {
  return structure_->content.symmetry.name;
}

double Crystal::cell_mass() const {
  double mass = 0;
  for (const AtomSite& site : structure_->content.sites)
    mass += site.element.weight() * site.occupancy * static_cast<double>(site.images.size());
  return mass;
}

std::vector<PowderLine> Crystal::lines(double least_spacing) const {
  const auto& [name, parameters, ties, cell, content] = *structure_;
  const auto refuse = [&] {
    throw InputError("{}: its lines down to a spacing of {:.4g} Å are too many to list", structure_->name,
                     least_spacing);
  };
  Miller most{};
  double reflections = 1, atoms = 0;
  for (std::size_t i = 0; i < most.size(); ++i) {
    reflections *= 2 * std::floor(parameters[i] / least_spacing) + 1;
    if (!(least_spacing > 0) || reflections > max_reflections) refuse();
    most[i] = static_cast<int>(parameters[i] / least_spacing);
  }
  std::vector<PowderLine> found;
  const gemmi::GroupOps& operations = content.symmetry.operations;
  for (int h = -most[0]; h <= most[0]; ++h) {
    for (int k = -most[1]; k <= most[1]; ++k) {
      for (int l = -most[2]; l <= most[2]; ++l) {
        const Miller hkl{h, k, l};
        const double spacing = hkl == Miller{} ? 0 : cell.calculate_d(hkl);
        const std::uint32_t multiplicity = spacing < least_spacing ? 0 : multiplicity_of(hkl, operations);
        if (multiplicity == 0 || operations.is_systematically_absent(hkl)) continue;
        if (found.size() == max_lines) refuse();
        found.push_back({hkl, spacing, multiplicity});
      }
    }
  }
  for (const AtomSite& site : content.sites) atoms += static_cast<double>(site.images.size());
  if (atoms * static_cast<double>(found.size()) > max_terms) refuse();
  for (PowderLine& line : found) line.f_squared = f_squared_of(line.hkl, cell, content.sites);
  std::erase_if(found, [](const PowderLine& line) { return line.f_squared == 0; });
  std::ranges::stable_sort(found, std::greater(), &PowderLine::spacing);
  return found;
}

}  // namespace scatterd
