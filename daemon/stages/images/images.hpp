#pragma once

#include "daemon/stages/accumulator.hpp"
#include "daemon/stages/images/image_sum.hpp"

namespace scatterd {

/// Gives out corrected frames, or their sums.
std::unique_ptr<Accumulator> make_images(const ImagesConfig& config, ImageSummers& summers,
                                         Accumulator::Emit emit);

}  // namespace scatterd
