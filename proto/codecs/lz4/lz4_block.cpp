// A whole frame as one bare LZ4 block, which only Stream V1 sends.
#include "proto/codecs/lz4/compression.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

std::vector<EncodedBlock> only_block(const FrameFormat& format, Bytes encoded) {
  return {{0, static_cast<std::uint32_t>(encoded.size()), 0,
           static_cast<std::uint32_t>(format.decoded_bytes()), false}};
}

void decode(const FrameFormat&, Bytes encoded, std::span<std::uint8_t> pixels) {
  if (!lz4_decompress(encoded, pixels)) throw InputError("block 0 of the lz4_block stream is corrupt");
}

}  // namespace

Codec lz4_block_codec() {
  return {.name = "lz4_block",
          .bounds = lz4_bounds,
          .index = only_block,
          .decode = decode,
          .encode = [](const FrameFormat&, Bytes pixels, std::size_t) { return lz4_compress(pixels); },
          .device_decoder = DeviceDecoder::lz4,
          .native = false};
}

}  // namespace scatterd
