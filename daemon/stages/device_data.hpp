// What the stages hand to each other on the device.
#pragma once

#include "daemon/calibration/pixel_rule.hpp"
#include "daemon/stages/decode/dense_frames.hpp"

namespace scatterd {

/// Dense frames, and the rule that says which of their values are data.
struct ValidFrames {
  DenseFrames dense;
  Validity validity;
};

/// The images that correct a frame. `dark` and `variance` may be empty.
struct CorrectionBuffers {
  Buffer dark, normalization, variance;
};

/// What a calibration says of each pixel.
struct PixelBuffers {
  Buffer usable;                  ///< A bit for each pixel outside the masks.
  CorrectionBuffers corrections;  ///< Empty if no stage of the plan has asked for them.
};

/// Where a kernel writes a fixed column: the cell of frame `i` starts at the byte `offset + i * stride`.
struct ColumnPlace {
  const Buffer& buffer;
  std::size_t offset = 0, stride = 0;

  /// Give the offset and the stride in numbers of the type `T`, as kernels take them.
  template <class T>
  cl_uint first() const {
    return to_u32(offset / sizeof(T));
  }
  template <class T>
  cl_uint step() const {
    return to_u32(stride / sizeof(T));
  }
};

/// What tells a peak from the background. `cuts` has the least intensity of a peak for each frame and bin.
struct PeakCuts {
  const Buffer &dark, &normalization, &bin_of_pixel, &cuts;
  std::uint32_t bins;
};

/// The frames of a batch after the operations, for accumulators. Their batch worker takes no other batch
/// while this is held.
struct FramesOnDevice {
  const Device* device = nullptr;
  ValidFrames frames;
  PixelBuffers pixels;
  std::size_t first = 0;  ///< The index in `frames` of the frame whose `row` is 0.
  std::shared_ptr<const void> loan;
};

}  // namespace scatterd
