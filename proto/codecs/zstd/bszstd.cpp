// Chunks of the bitshuffle filter in which each block is a frame of Zstandard.
#include <zstd.h>

#include <memory>

#include "proto/codecs/blocks.hpp"
#include "proto/codecs/zstd/compression.hpp"

namespace scatterd {
namespace {

/// Four bytes of Zstandard decode to at most 128 KiB. The upper bound leaves room for the headers of very
/// small blocks.
SizeBounds bounds(const FrameFormat& format) {
  return {format.decoded_bytes() / (ZSTD_BLOCKSIZE_MAX / 4) + 1, 8 * format.decoded_bytes() + 64};
}

std::vector<std::uint8_t> compress(Bytes block) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  std::vector<std::uint8_t> out(ZSTD_compressBound(block.size()));
  const std::size_t length =
      ZSTD_compressCCtx(context.get(), out.data(), out.size(), block.data(), block.size(), zstd_level);
  if (ZSTD_isError(length) != 0) throw std::runtime_error(ZSTD_getErrorName(length));
  out.resize(length);
  return out;
}

}  // namespace

bool zstd_decompress(Bytes block, std::span<std::uint8_t> out) {
  // Making a context takes longer than decoding a block.
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return ZSTD_decompressDCtx(context.get(), out.data(), out.size(), block.data(), block.size()) == out.size();
}

Codec bszstd_codec() {
  const BlockCompression blocks{.shuffled = true, .compress = compress, .decompress = zstd_decompress};
  return {.name = "bszstd",
          .bounds = bounds,
          .index = std::bind_front(find_blocks, blocks),
          .decode = std::bind_front(decode_blocks, blocks),
          .encode = std::bind_front(encode_blocks, blocks),
          .hdf5_filter = Hdf5Filter{Hdf5Filter::bitshuffle, "bitshuffle", stated_chunk_bytes, 3},
          .device_decoder = DeviceDecoder::bitshuffle_zstd};
}

}  // namespace scatterd
