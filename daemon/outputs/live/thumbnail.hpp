#pragma once

#include <span>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// A part of a frame, and the room that there is to show it.
struct Viewport {
  std::size_t top = 0, bottom = SIZE_MAX, left = 0, right = SIZE_MAX;  ///< The frame cuts these to its size.
  Shape most{320, 320};
};

struct Thumbnail {
  Shape shape;
  std::size_t top = 0, left = 0;
  std::size_t side = 1;  ///< Each block has so many rows and columns of pixels.
  /// Has two numbers for each block of pixels: the mean of the valid ones, and the share that is masked or
  /// invalid.
  std::vector<double> pairs;
};

/// Decodes the frame on the host, and shrinks a part of it for display. `markers` is the config's
/// `invalid_markers`. Throws InputError.
Thumbnail thumbnail_of(const FrameFormat& format, Bytes encoded, std::span<const std::uint32_t> masked_pixels,
                       bool markers, const Viewport& viewport);

}  // namespace scatterd
