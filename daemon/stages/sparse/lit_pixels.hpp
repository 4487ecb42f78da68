#pragma once

#include <functional>
#include <optional>

#include "daemon/stages/decode/encoded.hpp"

namespace scatterd {

/// A pixel that is not zero.
struct LitPixel {
  std::uint32_t index;
  std::uint32_t bits;  ///< Its value, widened to 32 bits by its sign.
};

/// The bytes that `usable` must have beyond its last pixel's.
inline constexpr std::size_t usable_padding = 64;

/// Decodes a frame of whole numbers, in `bslz4` or `events`, block by block on the host, and calls `take`
/// with its lit pixels in order, a block at a time or less. It skips those that have no bit in `usable`. If a
/// block is corrupt, it stops there and gives the block's index.
std::optional<std::uint32_t> find_lit_pixels(const FrameFormat& format, Bytes frame,
                                             std::span<const EncodedBlock> blocks, Bytes usable,
                                             const std::function<void(std::span<const LitPixel>)>& take);

}  // namespace scatterd
