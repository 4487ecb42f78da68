// Crystal structures from CIF files, and their powder lines.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace scatterd {

/// a, b and c in ångströms, and then alpha, beta and gamma in degrees.
using Cell = std::array<double, 6>;
inline constexpr std::array<const char*, 6> cell_parameter_names{"a", "b", "c", "alpha", "beta", "gamma"};

/// Reflections that have one spacing by symmetry. Those that share it by accident are different lines.
struct PowderLine {
  std::array<int, 3> hkl{};
  double spacing = 0;  ///< In ångströms.
  std::uint32_t multiplicity = 0;
  double f_squared = 0;  ///< The squared structure factor, in electrons, without anomalous terms.
};

class Crystal {
 public:
  /// Throws InputError, which names the file and what is wrong with it.
  explicit Crystal(const std::filesystem::path& cif);
  /// Reads CIF from `text`. Errors call it `name`.
  Crystal(const std::string& text, const std::string& name);

  const std::string& space_group() const;  ///< The Hermann-Mauguin symbol, with its setting.
  const Cell& cell() const;
  /// For each parameter of the cell, this gives the index of the first parameter that symmetry makes it equal
  /// to, which may be its own. It is -1 for an angle that symmetry fixes. A hexagonal cell has {0, 0, 2, -1,
  /// -1, -1}.
  std::array<int, 6> cell_ties() const;
  double cell_mass() const;  ///< In daltons.

  /// Gives the lines whose spacing is at least `least_spacing`, the widest first, without the absent ones.
  /// Throws InputError if they are too many to list.
  std::vector<PowderLine> lines(double least_spacing) const;

 private:
  struct Structure;
  std::shared_ptr<const Structure> structure_;
};

}  // namespace scatterd
