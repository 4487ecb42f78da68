#pragma once

#include "daemon/derive/image_sum.hpp"
#include "daemon/derive/stage.hpp"

namespace scatterd {

/// Gives out corrected frames, or their sums.
std::unique_ptr<Stage> make_images(const ImagesConfig& config, ImageSummers& summers, Stage::Emit emit);

}  // namespace scatterd
