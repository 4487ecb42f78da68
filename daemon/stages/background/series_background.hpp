#pragma once

#include "daemon/stages/accumulator.hpp"

namespace scatterd {

/// Notes a series that matches `background.series`, so that it replaces the older background even if it gets
/// no done frame.
void note_background_series(LastingState& lasting, const std::shared_ptr<const Series>& series);

/// Gives a series the background that the latest matching series left, and records each background in the
/// series' file. If the series itself matches, the accumulators pool its frames for the series that follow.
Accumulators follow_backgrounds(const AccumulatorInputs& inputs);

}  // namespace scatterd
