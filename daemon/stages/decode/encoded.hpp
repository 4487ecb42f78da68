// Encoded frames of one format, side by side in pinned memory: what is uploaded as a batch.
#pragma once

#include <vector>

#include "daemon/base/numbers.hpp"
#include "proto/codecs/codecs.hpp"

namespace scatterd {

/// The room that a frame of `bytes` takes, encoded in a slot or dense on the device. The kernels read in
/// units of up to 128 bytes, and an odd multiple of 128 keeps the frames of a batch in different sets of a
/// cache.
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
  std::vector<EncodedBlock> blocks;
  float monitor = 1;
};

/// The format of a frame in its slot: raw if its codec has no device decoder, and otherwise unchanged.
FrameFormat format_on_device(const FrameFormat& format);

/// The size in its slot, before padding, of a frame that has `bytes` as it is received.
std::size_t bytes_on_device(const FrameFormat& format, std::size_t bytes);

/// Puts a frame's encoded bytes into the place that it is given, or throws.
using Fill = std::function<void(std::span<std::uint8_t>)>;

/// Puts a frame into `slot` at `frame.offset`, in its `format_on_device`, and sets its size and blocks.
/// `bytes` has passed `check_encoded_size`, or is 0 for a frame that is known to be bad. Throws what `fill`
/// throws, or InputError for a damaged stream, and then leaves `frame` unchanged.
void load_encoded(const FrameFormat& format, std::size_t bytes, const Fill& fill, std::uint8_t* slot,
                  EncodedFrame& frame);

/// Finds the frame's blocks, if its codec has any. Throws InputError for a damaged stream.
void index_encoded(const FrameFormat& format, Bytes data, EncodedFrame& frame);

}  // namespace scatterd
