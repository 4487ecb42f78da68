#pragma once

#include "daemon/outputs/live/view.hpp"

namespace scatterd {

struct Thumbnail {
  Shape shape;
  /// Has two numbers for each block of pixels: the mean of the valid ones, and the share that is masked or
  /// invalid.
  std::vector<double> pairs;
};

/// Decodes the frame on the host, and shrinks it for display. Throws InputError.
Thumbnail thumbnail_of(const Shown::Sample& sample);

}  // namespace scatterd
