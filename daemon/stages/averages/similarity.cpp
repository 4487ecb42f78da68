#include "daemon/stages/averages/similarity.hpp"

#include <algorithm>
#include <cmath>

namespace scatterd {
namespace {

/// CorMap takes the longest run of differences with one sign (Franke, Jeffries and Svergun, Nature Methods
/// 12, 419).
double cormap(const ComparedCurve& one, const ComparedCurve& other, std::size_t stride) {
  std::size_t bins = 0, run = 0, longest = 0;
  double before = 0;
  for (std::size_t bin = 0; bin < one.intensity.size(); bin += stride) {
    const double difference = one.intensity[bin] - other.intensity[bin];
    if (std::isnan(difference)) continue;
    ++bins;
    run = difference == 0 ? 0 : difference * before > 0 ? run + 1 : 1;
    longest = std::max(longest, run);
    before = difference;
  }
  return probability_of_run(bins, longest);
}

/// The cube root of a reduced chi2 is very nearly normal (Wilson and Hilferty, PNAS 17, 684).
double chi2_test(const ComparedCurve& one, const ComparedCurve& other, std::size_t stride) {
  double bins = 0, chi2 = 0;
  for (std::size_t bin = 0; bin < one.intensity.size(); bin += stride) {
    const double term =
        std::pow(one.intensity[bin] - other.intensity[bin], 2) / (one.variance[bin] + other.variance[bin]);
    if (!std::isfinite(term)) continue;
    ++bins;
    chi2 += term;
  }
  if (bins == 0) return 1;
  const double variance = 2 / (9 * bins);
  return std::erfc((std::cbrt(chi2 / bins) - 1 + variance) / std::sqrt(2 * variance)) / 2;
}

}  // namespace

// A first such run ends at a toss if the `run` tosses up to it are alike, the one before differs, and no run
// came earlier.
double probability_of_run(std::size_t tosses, std::size_t run) {
  if (run <= 1) return 1;
  if (run > tosses) return 0;
  const double alike = std::exp2(-static_cast<double>(run));
  std::vector<double> within(tosses + 1);
  within[run] = 2 * alike;
  for (std::size_t toss = run + 1; toss <= tosses; ++toss)
    within[toss] = within[toss - 1] + (1 - within[toss - run]) * alike;
  return within.back();
}

double probability_of_difference(SimilarityTest test, const ComparedCurve& one, const ComparedCurve& other,
                                 std::size_t stride) {
  return test == SimilarityTest::cormap ? cormap(one, other, stride) : chi2_test(one, other, stride);
}

}  // namespace scatterd
