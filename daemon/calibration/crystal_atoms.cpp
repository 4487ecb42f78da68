#include "daemon/calibration/crystal_atoms.hpp"

#include <algorithm>
#include <gemmi/it92.hpp>
#include <sstream>

#include "daemon/base/utf8.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t max_sites = 2000;

using Formula = std::map<gemmi::El, double>;

/// Reads a formula such as "Al2 O3". It is only a hint, so one that cannot be read is empty.
Formula read_formula(const CifBlock& block) {
  Formula formula;
  std::istringstream words(block.text({"_chemical_formula_sum"}));
  for (std::string word; words >> word;) {
    const std::size_t digits = std::min(word.find_first_of("0123456789."), word.size());
    const gemmi::El element = gemmi::find_element(word.substr(0, digits).c_str());
    if (digits > 2 || element == gemmi::El::X) return {};
    formula[element] += digits < word.size() ? std::strtod(&word[digits], nullptr) : 1;
  }
  return formula;
}

/// Finds the element in a type such as Ce4+, or in a label such as O1, CA2, SiT or Wat.
gemmi::Element element_of(const std::string& name, const Formula& formula) {
  if (name.starts_with("Wat") || name.starts_with("WAT")) return gemmi::El::O;
  const auto is_letter = [&](std::size_t i) { return i < name.size() && std::isalpha(name[i] & 0xFF); };
  const gemmi::El one = is_letter(0) ? gemmi::find_element(name.substr(0, 1).c_str()) : gemmi::El::X;
  const gemmi::El two = is_letter(1) ? gemmi::find_element(name.substr(0, 2).c_str()) : gemmi::El::X;
  const gemmi::El element =
      two == gemmi::El::X || (formula.contains(one) && !formula.contains(two)) ? one : two;
  if (element == gemmi::El::X || !gemmi::IT92<double>::has(element))
    throw InputError("the atom '{}' is of no element with a known form factor", cut_short(name, 40));
  return element;
}

/// Reads a displacement that the block gives as U or as B. The letter stands between `before` and `after`.
std::optional<double> displacement(const CifBlock& block, const std::string& before, const std::string& after,
                                   std::size_t row) {
  if (const auto u = block.number(before + "u" + after, row)) return u;
  if (const auto b = block.number(before + "b" + after, row)) return *b / gemmi::u_to_b();
  return std::nullopt;
}

std::optional<gemmi::SMat33<double>> anisotropic(const CifBlock& block, const std::string& label,
                                                 std::size_t row) {
  const std::vector<std::string>& labels = block.column({"_atom_site_aniso_label"});
  if (!labels.empty()) row = static_cast<std::size_t>(std::ranges::find(labels, label) - labels.begin());
  const auto u = [&](const char* indices) {
    return displacement(block, "_atom_site_aniso_", indices, row).value_or(0);
  };
  const gemmi::SMat33<double> tensor{u("_11"), u("_22"), u("_33"), u("_12"), u("_13"), u("_23")};
  return tensor.trace() > 0 ? std::optional(tensor) : std::nullopt;
}

/// Gives the distinct images of a position. One that is special but for its rounding is made exactly so.
std::vector<AtomSite::Image> images_of(gemmi::Fractional position, double occupancy,
                                       const gemmi::UnitCell& cell,
                                       const std::vector<gemmi::Op>& operations) {
  // An atom that is split over places near a special position fills at most half of each.
  const double reach = occupancy > 0.5 ? 0.4 : 0.1;
  const auto image = [&](const gemmi::Op& op) {
    const auto [x, y, z] = op.apply_to_xyz({position.x, position.y, position.z});
    return gemmi::Fractional(x, y, z);
  };
  const auto is_near = [&](const gemmi::Fractional& a, const gemmi::Fractional& b) {
    return cell.distance_sq(a, b) < reach * reach;
  };
  gemmi::Vec3 shifts;
  int mates = 0;
  for (const gemmi::Op& op : operations) {
    if (!is_near(image(op), position)) continue;
    shifts += (image(op) - position).wrap_to_zero();
    ++mates;
  }
  position = position + gemmi::Fractional(shifts / mates);
  std::vector<AtomSite::Image> images;
  for (const gemmi::Op& op : operations) {
    const gemmi::Fractional place = image(op);
    if (std::ranges::none_of(images, [&](const auto& other) { return is_near(other.position, place); }))
      images.push_back({place, op});
  }
  return images;
}

struct Filling {
  CellContent content;
  bool agrees = true;  ///< With the multiplicities and the formula, as far as the block has them.
};

Filling fill(const CifBlock& block, const gemmi::UnitCell& cell, const Symmetry& symmetry) {
  const std::size_t count = block.column({"_atom_site_fract_x"}).size();
  if (count > max_sites) throw InputError("it lists {} atoms, and the limit is {}", count, max_sites);
  const Formula formula = read_formula(block);
  const std::vector<gemmi::Op> operations = symmetry.operations.all_ops_sorted();
  Filling filling{{symmetry, {}}};
  Formula held;
  for (std::size_t row = 0; row < count; ++row) {
    if (block.text({"_atom_site_calc_flag"}, row) == "dum") continue;
    const std::string label = block.text({"_atom_site_label"}, row);
    const std::string type = block.text({"_atom_site_type_symbol"}, row);
    AtomSite site{type.empty() ? element_of(label, formula) : element_of(type, {}),
                  block.number("_atom_site_occupancy", row).value_or(1),
                  displacement(block, "_atom_site_", "_iso_or_equiv", row).value_or(0),
                  anisotropic(block, label, row),
                  {}};
    const auto refuse = [&](const char* fault) {
      throw InputError("the atom '{}' has {}", cut_short(label.empty() ? type : label, 40), fault);
    };
    // Refinements give occupancies a little above 1, and displacements a little below 0.
    if (site.occupancy < 0 || site.occupancy > 1.5) refuse("an occupancy that is not between 0 and 1");
    if (site.u_iso < -0.05) refuse("a negative displacement");
    gemmi::Fractional position;
    for (int axis = 0; axis < 3; ++axis) {
      const auto value = block.number(std::string("_atom_site_fract_") + "xyz"[axis], row);
      if (!value || std::abs(*value) > 100) refuse("no position in the cell");
      position.at(axis) = value.value_or(0);
    }
    site.images = images_of(position, site.occupancy, cell, operations);
    const std::string stated =
        block.text({"_atom_site_symmetry_multiplicity", "_atom_site_site_symmetry_multiplicity"}, row);
    if (!stated.empty() && stated != std::to_string(site.images.size())) filling.agrees = false;
    held[site.element.elem] += site.occupancy * static_cast<double>(site.images.size());
    if (site.occupancy > 0) filling.content.sites.push_back(std::move(site));
  }
  if (filling.content.sites.empty()) throw InputError("it has no atoms (_atom_site_fract_x)");
  std::optional<double> units = block.number("_cell_formula_units_z");
  for (const auto& [element, amount] : formula) {
    if (gemmi::is_hydrogen(element)) continue;
    if (!units) units = held[element] / amount;
    if (std::abs(held[element] - *units * amount) > 0.05 * held[element]) filling.agrees = false;
  }
  return filling;
}

}  // namespace

CellContent read_atoms(const CifBlock& block, const gemmi::UnitCell& cell,
                       const std::vector<Symmetry>& choices) {
  Filling first = fill(block, cell, choices.front());
  if (choices.size() == 1) return std::move(first.content);
  Filling second = fill(block, cell, choices.back());
  if (first.agrees == second.agrees) {
    throw InputError("it does not say which origin its space group has; write '{}' or '{}'",
                     choices.front().name, choices.back().name);
  }
  return std::move(first.agrees ? first.content : second.content);
}

}  // namespace scatterd
