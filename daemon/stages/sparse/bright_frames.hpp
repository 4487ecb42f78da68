// Integrates bitshuffle-LZ4 frames in which many pixels are lit, on the host and with no dense frame.
#pragma once

#include "daemon/stages/sparse/curve_sums.hpp"
#include "daemon/stages/sparse/plane_reader.hpp"

namespace scatterd {

/// The frames that are integrated together: as many as this processor's vectors have floats.
std::size_t frames_side_by_side();

/// One frame's part in `integrate_side_by_side`.
struct BrightFrame {
  PlaneReader reader;
  std::vector<CurveSums> sums;  ///< One for each integration. Every frame has the same integrations.
};

/// Adds the pixels from `first` up to `end` to the sums of at most `frames_side_by_side` frames. `first` is a
/// multiple of PlaneReader::most_pixels, and so is `end` unless it is the frames' end. `rule` must keep 0. A
/// frame's sums do not depend on the other frames.
void integrate_side_by_side(std::span<BrightFrame> frames, Dtype dtype, const PixelRule& rule, Bytes usable,
                            std::size_t first, std::size_t end);

}  // namespace scatterd
