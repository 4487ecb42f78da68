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

/// Minimizes the squares of `count` residuals, with derivatives by forward differences. It does not converge
/// if they are fewer than the parameters. `residuals` must not throw.
LeastSquares fit_least_squares(const Residuals& residuals, std::size_t count, std::vector<double> start);

}  // namespace scatterd
