#pragma once

#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// One independently coded piece of a bslz4, lz4 or lz4_block frame.
struct Block {
  std::uint32_t source;  ///< Where its bytes start in the encoded frame.
  std::uint32_t source_bytes;
  std::uint32_t target;  ///< Where its bytes start in the decoded frame.
  std::uint32_t target_bytes;
  bool stored;  ///< Neither compressed nor shuffled.
};

/// Walks the block lengths of `encoded` and puts its blocks, which cover the decoded frame exactly and lie
/// inside `encoded`, into `blocks`. Throws InputError for a wrong header, a truncated or an overlong stream.
void find_blocks(const FrameFormat& format, Bytes encoded, std::vector<Block>& blocks);

}  // namespace scatterd
