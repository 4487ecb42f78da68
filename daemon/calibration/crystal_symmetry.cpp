#include "daemon/calibration/crystal_symmetry.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <regex>
#include <set>

#include "daemon/base/utf8.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using gemmi::Op;

constexpr std::size_t max_operations = 192, max_symbol_bytes = 80;
constexpr double degree = std::numbers::pi / 180;

/// Gives the cell whose metric is the mean of the images of `cell`'s metric.
Cell symmetrized(const Cell& cell, const gemmi::GroupOps& operations) {
  const auto product = [&](int axis, int other, const Op& op) {
    double sum = 0;
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        const double cosine = i == j ? 1 : std::cos(cell[6 - i - j] * degree);
        sum += op.rot[i][axis] * op.rot[j][other] * cell[i] * cell[j] * cosine;
      }
    }
    return sum / (Op::DEN * Op::DEN);
  };
  const auto mean = [&](int axis, int other) {
    double sum = 0;
    for (const Op& op : operations.sym_ops) sum += product(axis, other, op);
    return sum / static_cast<double>(operations.sym_ops.size());
  };
  Cell result{};
  for (int i = 0; i < 3; ++i) result[i] = std::sqrt(mean(i, i));
  for (int i = 0; i < 3; ++i) {
    const int j = (i + 1) % 3, k = (i + 2) % 3;
    result[3 + i] = std::acos(mean(j, k) / (result[j] * result[k])) / degree;
  }
  return result;
}

bool suits(const Cell& cell, const gemmi::GroupOps& operations) {
  constexpr double length_tolerance = 5e-4, angle_tolerance = 0.05;
  const Cell wanted = symmetrized(cell, operations);
  for (std::size_t i = 0; i < cell.size(); ++i) {
    if (!(std::abs(cell[i] - wanted[i]) <= (i < 3 ? length_tolerance * cell[i] : angle_tolerance)))
      return false;
  }
  return true;
}

/// gemmi reads shifts only as fractions, and some programs write x+0.5 or 0.3333-y.
Op parse_operation(const std::string& text) {
  static const std::regex decimal(R"(\d*\.\d+)"), long_number(R"(\d{4})");
  try {
    if (text.size() > max_symbol_bytes) throw InputError("it is too long");
    std::string rest = text, fractions;
    for (std::smatch match; std::regex_search(rest, match, decimal); rest = match.suffix()) {
      const double parts = std::stod(match.str()) * Op::DEN;
      if (std::abs(parts - std::round(parts)) > 0.1) throw InputError("its shift is no simple fraction");
      fractions += fmt::format("{}{:.0f}/{}", match.prefix().str(), parts, Op::DEN);
    }
    fractions += rest;
    if (std::regex_search(fractions, long_number)) throw InputError("a number in it is too large");
    Op op = gemmi::parse_triplet(fractions);
    for (const auto& row : op.rot) {
      if (std::ranges::any_of(row, [](int n) { return n % Op::DEN != 0 || std::abs(n) > 4 * Op::DEN; }))
        throw InputError("it does not map the lattice onto itself");
    }
    if (op.rot_type() == 0) throw InputError("it is no rotation or reflection");
    return op.wrap();
  } catch (const std::exception& error) {
    throw InputError("the symmetry operation '{}' cannot be used: {}", cut_short(text, 40), error.what());
  }
}

gemmi::GroupOps listed_operations(const std::vector<std::string>& texts) {
  if (texts.size() > max_operations)
    throw InputError("it lists {} symmetry operations, and the limit is {}", texts.size(), max_operations);
  std::set<Op> all{Op::identity()};
  for (const std::string& text : texts) all.insert(parse_operation(text));
  for (const Op& first : all) {
    for (const Op& second : all) {
      if (const Op both = first.combine(second).wrap(); !all.contains(both))
        throw InputError("its symmetry operations are no group, since {} is missing", both.triplet());
    }
  }
  gemmi::GroupOps group{{Op::identity()}, {{0, 0, 0}}};
  for (const Op& op : all) {
    if (op.rot == Op::identity().rot && op != Op::identity()) group.cen_ops.push_back(op.tran);
    if (!group.find_by_rotation(op.rot)) group.sym_ops.push_back(op);
  }
  return group;
}

/// Finds a Hermann-Mauguin symbol that may be a full one (P 21/n 21/m 21/a) or an old cubic one (F m 3 m).
const gemmi::SpaceGroup* find_symbol(const std::string& symbol) {
  static const std::regex any_axis(R"( \d+/)"), later_axis(R"(([a-z\d]) \d+/)"),
      old_cubic(R"(([mnad]) *3)", std::regex::icase);
  for (const std::string& brief :
       {symbol, std::regex_replace(symbol, later_axis, "$1 "), std::regex_replace(symbol, any_axis, " ")}) {
    for (const std::string& modern : {brief, std::regex_replace(brief, old_cubic, "$1 -3")}) {
      if (const gemmi::SpaceGroup* group = gemmi::find_spacegroup_by_name(modern)) return group;
    }
  }
  return nullptr;
}

std::string without_ones(const gemmi::SpaceGroup& group) {
  static const std::regex one(R"( 1(?= |$))");
  return std::regex_replace(group.hm, one, "");
}

/// What a block says of its space group by symbol or by number.
struct Named {
  std::string text;
  std::vector<const gemmi::SpaceGroup*> settings;  ///< All that it can mean, the most usual first.
};

Named named_group(const CifBlock& block) {
  static const std::regex brackets(R"( *\(.*)"), suffix(R"((.*?) *(?::\s*([12SZHRszhr])|([SZ]| [HR]))\s*)");
  const std::string symbol =
      cut_short(block.text({"_space_group_name_h-m_alt", "_symmetry_space_group_name_h-m",
                            "_space_group_name_h-m_full"}),
                max_symbol_bytes);
  const std::string number = block.text({"_space_group_it_number", "_symmetry_int_tables_number"});
  Named named{symbol.empty() ? cut_short(number, max_symbol_bytes) : symbol, {}};
  std::string bare = named.text, code = block.text({"_space_group_it_coordinate_system_code"});
  // A change of basis in brackets makes it another setting, which only its operations can describe.
  if (bare.find(',') != std::string::npos) return named;
  bare = std::regex_replace(bare, brackets, "");
  if (std::smatch match; std::regex_match(bare, match, suffix)) {
    code = match.str(2) + match.str(3);
    bare = match.str(1);
  }
  std::erase(code, ' ');
  // The ICSD writes S for the first choice of origin, and Z for the second.
  const char letter = code.empty() ? '\0' : static_cast<char>(std::toupper(code[0]));
  const char choice = letter == 'S' ? '1' : letter == 'Z' ? '2' : letter;
  const gemmi::SpaceGroup* found = bare == "0" ? nullptr : find_symbol(bare);
  if (!found) return named;
  for (const gemmi::SpaceGroup& group : gemmi::spacegroup_tables::main) {
    if (group.number != found->number || (group.ext && choice && group.ext != choice)) continue;
    // A short monoclinic symbol does not say which axis is unique, but the cell does.
    const bool other_axis = group.crystal_system() == gemmi::CrystalSystem::Monoclinic &&
                            bare.find(" 1") == std::string::npos &&
                            (symbol.empty() || without_ones(group) == without_ones(*found));
    if (other_axis || std::string_view(group.hm) == found->hm) named.settings.push_back(&group);
  }
  return named;
}

[[noreturn]] void refuse_cell(const Cell& cell, const std::string& symmetry) {
  throw InputError("its cell ({}, {}, {} Å; {}, {}, {}°) contradicts its {}", cell[0], cell[1], cell[2],
                   cell[3], cell[4], cell[5], symmetry);
}

gemmi::GroupOps hall_operations(const std::string& hall) {
  try {
    return gemmi::symops_from_hall(cut_short(hall, max_symbol_bytes).c_str());
  } catch (const std::exception&) {
    throw InputError("its Hall symbol '{}' is not valid", cut_short(hall, max_symbol_bytes));
  }
}

}  // namespace

std::vector<Symmetry> read_symmetry(const CifBlock& block, const Cell& cell) {
  const Named named = named_group(block);
  std::vector<Symmetry> suited;
  for (const gemmi::SpaceGroup* group : named.settings) {
    const bool is_wanted = suited.empty() || group->ext == '2';
    if (is_wanted && suits(cell, group->operations())) suited.push_back({group->xhm(), group->operations()});
  }
  const auto& listed = block.column({"_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz"});
  const std::string hall = block.text({"_space_group_name_hall", "_symmetry_space_group_name_hall"});
  if (!listed.empty() || !hall.empty()) {
    const gemmi::GroupOps operations = listed.empty() ? hall_operations(hall) : listed_operations(listed);
    if (!suits(cell, operations)) refuse_cell(cell, listed.empty() ? "Hall symbol" : "symmetry operations");
    if (!suited.empty() && operations.order() < suited[0].operations.order()) {
      throw InputError("it gives {} symmetry operations, but its space group {} has {}", operations.order(),
                       named.text, suited[0].operations.order());
    }
    const gemmi::SpaceGroup* known = gemmi::find_spacegroup_by_ops(operations);
    return {{known ? known->xhm() : "an unusual setting", operations}};
  }
  if (named.text.empty())
    throw InputError("it has no symmetry: neither operations, nor a space group's symbol or number");
  if (named.settings.empty())
    throw InputError("its space group '{}' is unknown, and it lists no symmetry operations", named.text);
  if (suited.empty()) refuse_cell(cell, "space group " + named.text);
  return suited;
}

std::array<int, 6> cell_ties_of(const gemmi::GroupOps& operations) {
  // What two unrelated cells have in common once they have the symmetry is due to the symmetry.
  const Cell one = symmetrized({3.1, 4.7, 6.4, 71, 83, 104}, operations);
  const Cell other = symmetrized({7.9, 5.3, 2.9, 98, 112, 79}, operations);
  const auto same = [](double a, double b) { return std::abs(a - b) < 1e-8; };
  std::array<int, 6> ties{};
  for (int i = 0; i < 6; ++i) {
    int first = i < 3 ? 0 : 3;
    while (first < i && !same(one[first], one[i])) ++first;
    ties[i] = i >= 3 && same(one[i], other[i]) ? -1 : first;
  }
  return ties;
}

}  // namespace scatterd
