#pragma once

#include "daemon/stages/accumulator.hpp"

namespace scatterd {

/// Makes the accumulator that gives a series' g2 with its fits, the sums of its regions, its summed image and
/// its hot pixels. It makes none, and logs an error, if too many series are being correlated already.
Accumulators make_live_g2(const AccumulatorInputs& inputs);

}  // namespace scatterd
