// Fit2D's description of a distorted detector.
#pragma once

#include <array>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// A bicubic B-spline in FITPACK's form.
struct Surface {
  std::vector<double> knots_x, knots_y;
  std::vector<double> coefficients;  ///< [x][y], with four fewer along each axis than there are knots.
};

/// How far each pixel lies from its place in a regular grid. All members but `pixel` are in unbinned pixels.
struct Spline {
  double x_min = 0, y_min = 0, x_max = 0, y_max = 0;
  Shape shape;
  std::array<double, 2> pixel{};  ///< Height and width in metres.
  Surface shift_x, shift_y;
};

/// Throws InputError naming the cause.
Spline parse_spline(std::string_view text);

/// Evaluates a surface, which must outlive it, at the same values of x for one y after another. Outside
/// its knots a surface keeps the value at its edge.
class SurfaceSampler {
 public:
  SurfaceSampler(const Surface& surface, const std::vector<double>& xs);

  std::vector<double> at(double y) const;

 private:
  /// The four basis functions that are not zero at a place.
  struct Basis {
    std::size_t first;
    std::array<double, 4> values;
  };
  static Basis basis_at(const std::vector<double>& knots, double place);

  const Surface* surface_;
  std::vector<Basis> along_x_;
};

}  // namespace scatterd
