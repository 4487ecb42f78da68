// The frame encodings on the host: for masks and flats, for senders, and for storing frames. The frames
// that scatterd reduces are decoded on the device.
#pragma once

#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// Gives the little-endian pixels; throws InputError naming what is wrong with the stream.
std::vector<std::uint8_t> decode_frame(const FrameFormat& format, Bytes encoded);

/// `block_bytes` is the block size of bslz4 (a multiple of eight pixels) and lz4.
std::vector<std::uint8_t> encode_frame(const FrameFormat& format, Bytes pixels,
                                       std::size_t block_bytes = 8192);

}  // namespace scatterd
