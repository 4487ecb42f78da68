#include "proto/codecs/blocks.hpp"
#include "proto/codecs/lz4/compression.hpp"

namespace scatterd {

Codec bslz4_codec() {
  const BlockCompression blocks{.shuffled = true, .compress = lz4_compress, .decompress = lz4_decompress};
  return {.name = "bslz4",
          .bounds = lz4_bounds,
          .index = std::bind_front(find_blocks, blocks),
          .decode = std::bind_front(decode_blocks, blocks),
          .encode = std::bind_front(encode_blocks, blocks),
          .hdf5_filter = Hdf5Filter{Hdf5Filter::bitshuffle, "bitshuffle", stated_chunk_bytes, 2},
          .device_decoder = DeviceDecoder::bitshuffle_lz4};
}

}  // namespace scatterd
