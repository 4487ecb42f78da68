#include "daemon/base/least_squares.hpp"

#include <cminpack.h>

#include <cmath>
#include <numeric>

namespace scatterd {

LeastSquares fit_least_squares(const Residuals& residuals, std::size_t count, std::vector<double> start,
                               Patience patience) {
  const std::size_t size = start.size();
  LeastSquares fit{std::move(start), std::vector<double>(size, NAN)};
  if (size == 0 || count < size) return fit;
  const int rows = static_cast<int>(count), columns = static_cast<int>(size);
  const auto evaluate = [](void* function, int m, int n, const double* parameters, double* out,
                           int /*flag*/) {
    (*static_cast<const Residuals*>(function))({parameters, parameters + n}, {out, out + m});
    return 0;
  };
  constexpr double tolerance = 1e-10, first_step = 100, least_pivot = 1e-12;
  constexpr int scale_automatically = 1;
  std::vector<double> left(count), jacobian(count * size), work(5 * size + count);
  std::vector<int> pivots(size);
  int evaluations = 0;
  const auto part = [&](std::size_t index) { return &work[index * size]; };
  const int outcome =
      lmdif(evaluate, const_cast<Residuals*>(&residuals), rows, columns, fit.parameters.data(), left.data(),
            patience.tolerance, tolerance, 0, patience.iterations * (columns + 1), 0, part(0),
            scale_automatically, first_step, 0, &evaluations, jacobian.data(), rows, pivots.data(), part(1),
            part(2), part(3), part(4), part(5));
  fit.chi2 = std::inner_product(left.begin(), left.end(), left.begin(), 0.0);
  // The outcome 0 is bad input, and 5 is too many evaluations.
  fit.converged = outcome > 0 && outcome != 5 && std::isfinite(fit.chi2);
  covar(columns, jacobian.data(), rows, pivots.data(), least_pivot, part(0));
  for (std::size_t i = 0; i < size; ++i) {
    if (const double variance = jacobian[i * count + i]; variance > 0) fit.errors[i] = std::sqrt(variance);
  }
  return fit;
}

}  // namespace scatterd
