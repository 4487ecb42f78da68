// Encoded frames of one format, side by side in pinned memory: what is uploaded as a batch.
#pragma once

#include <vector>

#include "daemon/base/numbers.hpp"
#include "proto/codecs/blocks.hpp"

namespace scatterd {

/// The room that a frame of `bytes` takes, encoded in a slot or dense on the device. The kernels read whole
/// lines and marks; an odd multiple of 128 keeps the frames of a batch in different sets of a cache.
constexpr std::size_t padded(std::size_t bytes) {
  return round_up(bytes, 128) | 128;
}

/// The floats from one float32 image to the next, on the device.
inline std::uint64_t floats_apart(Shape shape) {
  return padded(shape.pixels() * sizeof(float)) / sizeof(float);
}

struct EncodedFrame {
  std::size_t offset = 0;  ///< The sum of the padded sizes of the frames before it.
  std::size_t bytes = 0;   ///< 0 if the frame is known to be bad; the device then skips it.
  std::vector<Block> blocks;
  float monitor = 1;
};

/// The checks that need only the size, made before a frame is given room. Throws InputError.
void check_encoded_size(const FrameFormat& format, std::size_t bytes);

/// Finds the frame's blocks, if its encoding has any. Throws InputError.
void index_encoded(const FrameFormat& format, Bytes data, EncodedFrame& frame);

}  // namespace scatterd
