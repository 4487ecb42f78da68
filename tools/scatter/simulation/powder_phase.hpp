// The powder pattern of a crystalline phase, from which samples make their curves.
#pragma once

#include "daemon/calibration/crystal.hpp"

namespace scatterd {

/// Gaussian lines of one width, against q in 1/nm.
class PowderPattern {
 public:
  explicit PowderPattern(double sigma) : sigma_(sigma) {}

  void add_line(double q, double area) { lines_.push_back({q, area}); }
  double operator()(double q) const;

 private:
  struct Line {
    double q, area;
  };
  double sigma_;
  std::vector<Line> lines_;
};

class PowderPhase {
 public:
  /// Takes the lines up to `highest_q` from the text of a CIF file.
  PowderPhase(const std::string& cif, double highest_q);

  const Cell& cell() const { return crystal_.cell(); }

  /// Adds the lines of a cell whose lengths are `stretch` times those of the CIF. The area of each is
  /// `mass` / (cell mass x cell volume) x multiplicity x |F|^2 / q^2, in daltons, cubic ångströms and 1/nm.
  void add_to(PowderPattern& pattern, double mass, double stretch = 1) const;

 private:
  Crystal crystal_;
  std::vector<PowderLine> lines_;
};

/// Gives the CIF of an element in a cubic space group, with one atom at the origin. `a` is in ångströms.
std::string cubic_cif(std::string_view name, std::string_view element, std::string_view space_group,
                      double a);

}  // namespace scatterd
