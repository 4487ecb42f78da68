// Tests of whether two curves differ by more than their noise.
#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// The bins that are compared. One with no data is NaN.
struct ComparedCurve {
  std::vector<double> intensity, variance;
};

/// Gives the probability that so many tosses of a coin have a run of at least `run` alike.
double probability_of_run(std::size_t tosses, std::size_t run);

/// Gives the probability that noise alone makes two curves differ as much. It takes every `stride`th bin,
/// since it needs bins that share no pixels.
double probability_of_difference(SimilarityTest test, const ComparedCurve& one, const ComparedCurve& other,
                                 std::size_t stride);

}  // namespace scatterd
