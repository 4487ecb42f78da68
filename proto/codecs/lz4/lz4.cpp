#include "proto/codecs/blocks.hpp"
#include "proto/codecs/lz4/compression.hpp"

namespace scatterd {

Codec lz4_codec() {
  const BlockCompression blocks{.shuffled = false, .compress = lz4_compress, .decompress = lz4_decompress};
  return {.name = "lz4",
          .bounds = lz4_bounds,
          .index = std::bind_front(find_blocks, blocks),
          .decode = std::bind_front(decode_blocks, blocks),
          .encode = std::bind_front(encode_blocks, blocks),
          .hdf5_filter = Hdf5Filter{32004, "lz4", stated_chunk_bytes},
          .device_decoder = DeviceDecoder::lz4};
}

}  // namespace scatterd
