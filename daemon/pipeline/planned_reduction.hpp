#pragma once

#include "scatterd/sink.hpp"

namespace scatterd {

/// The description of every plan, and so of all results that an engine gives its sinks.
struct PlannedReduction : ReductionInfo {
  /// Turns the patterns' `sum_normalization` into that for solid angles in steradians. It is 1 if they are in
  /// steradians already, or are not corrected for.
  double steradians = 1;
};

}  // namespace scatterd
