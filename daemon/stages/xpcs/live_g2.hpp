#pragma once

#include "daemon/stages/accumulator.hpp"

namespace scatterd {

/// Makes the accumulator that gives a series' g2, the sums of its regions and its summed image. It makes
/// none, and logs an error, if too many series are being correlated already.
Accumulators make_live_g2(const AccumulatorInputs& inputs);

}  // namespace scatterd
