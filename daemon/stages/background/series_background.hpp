#pragma once

#include "daemon/stages/accumulator.hpp"

namespace scatterd {

/// Gives a series the background that the latest matching series left, and records each background in the
/// series' file. If the series itself matches, the accumulators pool its frames for the series that follow.
Accumulators follow_backgrounds(const AccumulatorInputs& inputs);

}  // namespace scatterd
