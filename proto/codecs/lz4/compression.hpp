// One block of LZ4, for the three codecs that use it.
#pragma once

#include <lz4.h>

#include "proto/codecs/codecs.hpp"

namespace scatterd {

/// One byte of LZ4 decodes to at most 255. The upper bound leaves room for the lengths of very small blocks.
inline SizeBounds lz4_bounds(const FrameFormat& format) {
  return {format.decoded_bytes() / 256 + 1, 8 * format.decoded_bytes() + 64};
}

inline std::vector<std::uint8_t> lz4_compress(Bytes block) {
  const int size = static_cast<int>(block.size());
  std::vector<std::uint8_t> out(LZ4_compressBound(size));
  const int length = LZ4_compress_default(text_of(block).data(), reinterpret_cast<char*>(out.data()), size,
                                          static_cast<int>(out.size()));
  return {out.begin(), out.begin() + length};
}

inline bool lz4_decompress(Bytes block, std::span<std::uint8_t> out) {
  const int size = static_cast<int>(out.size());
  return LZ4_decompress_safe(text_of(block).data(), reinterpret_cast<char*>(out.data()),
                             static_cast<int>(block.size()), size) == size;
}

}  // namespace scatterd
