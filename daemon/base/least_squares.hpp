// Non-linear least squares on the host, by MINPACK's Levenberg-Marquardt.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace scatterd {

struct LeastSquares {
  std::vector<double> parameters;
  /// The square roots of the covariance's diagonal, not scaled by chi2. They are NaN if it is singular.
  std::vector<double> errors;
  double chi2 = 0;  ///< The sum of the squared residuals.
  bool converged = false;
};

/// Fills in the weighted residuals for some parameters.
using Residuals = std::function<void(std::span<const double> parameters, std::span<double> residuals)>;

/// A fit ends when an iteration lowers chi2 by less than the share `tolerance`, or gives up after about
/// `iterations`.
struct Patience {
  double tolerance = 1e-10;
  int iterations = 200;
};

/// Minimizes the squares of `count` residuals, with derivatives by forward differences. It does not converge
/// if they are fewer than the parameters. `residuals` must not throw. The differences are relative to
/// each parameter, so one that is tiny but not zero beside its natural scale should be given an offset.
LeastSquares fit_least_squares(const Residuals& residuals, std::size_t count, std::vector<double> start,
                               Patience patience = {});

}  // namespace scatterd
