// Bitshuffle-Zstandard frames on their way to the device. The host undoes the Zstandard, on all its cores,
// and leaves the unshuffling to the kernels of bitshuffle-LZ4. To that end it writes each block as LZ4 that
// has the bit planes as they are, but for those that repeat the plane before. Most upper planes do, so this
// takes next to no time, and only a small part of the decoded frame has to be uploaded.
#pragma once

#include "daemon/stages/decode/encoded.hpp"

namespace scatterd {

inline bool is_repacked(const FrameFormat& format) {
  return codec_of(format.encoding).device_decoder == DeviceDecoder::bitshuffle_zstd;
}

/// Gives the bytes that a frame needs in its slot: its own `bytes`, and room for the repacked blocks.
std::size_t bytes_with_repacking_room(const FrameFormat& format, std::size_t bytes);

/// Writes the frames' blocks as LZ4 into the room after each frame. Gives the frames with those blocks, and
/// with `bytes` up to their end. A corrupt block becomes an empty one, which the kernels report.
std::vector<EncodedFrame> repack_as_lz4(const FrameFormat& format, std::uint8_t* slot,
                                        std::span<const EncodedFrame> frames);

}  // namespace scatterd
