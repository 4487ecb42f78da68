// The chunks of HDF5's LZ4 and bitshuffle filters. A chunk has a header with the decoded size and the block
// size, and then the compressed blocks, each after its length. All of these numbers are big-endian.
#pragma once

#include "proto/codecs/codecs.hpp"

namespace scatterd {

/// How the blocks of a chunk are compressed.
struct BlockCompression {
  bool shuffled;  ///< A block is turned into bit planes before it is compressed.
  std::vector<std::uint8_t> (*compress)(Bytes block);
  bool (*decompress)(Bytes block, std::span<std::uint8_t> out);  ///< False unless it fills `out` exactly.
};

// These are the functions of a Codec and its Hdf5Filter, once `compression` is bound.
std::vector<EncodedBlock> find_blocks(const BlockCompression& compression, const FrameFormat& format,
                                      Bytes encoded);
void decode_blocks(const BlockCompression& compression, const FrameFormat& format, Bytes encoded,
                   std::span<std::uint8_t> pixels);
std::vector<std::uint8_t> encode_blocks(const BlockCompression& compression, const FrameFormat& format,
                                        Bytes pixels, std::size_t block_bytes);
std::uint64_t stated_chunk_bytes(Bytes chunk);

}  // namespace scatterd
