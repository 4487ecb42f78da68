#pragma once

#include "daemon/stages/accumulator.hpp"

namespace scatterd {

/// Pools the sums of the integration `index` over each `size` ids, or over the series if that is 0. Frames
/// with a bad monitor are left out. `axes` must outlive it.
std::unique_ptr<Accumulator> make_average(const PatternAxes& axes, std::size_t index, std::uint64_t size,
                                          Accumulator::Emit emit);

}  // namespace scatterd
