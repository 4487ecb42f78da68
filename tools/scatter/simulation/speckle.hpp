#pragma once

#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// Every pixel has a speckle of its own, with g2 = 1 + contrast exp(-2 decay lag).
struct Speckle {
  double mean = 0.1;  ///< Counts in a pixel and frame.
  double contrast = 0.5;
  double decay = 0.01;  ///< For each frame.
};

/// Gives frames 0 to `count` - 1, encoded in `format`, whose pixels must have 8 bits.
std::vector<std::vector<std::uint8_t>> speckle_frames(const Speckle& speckle, const FrameFormat& format,
                                                      std::uint64_t seed, std::size_t count);

}  // namespace scatterd
