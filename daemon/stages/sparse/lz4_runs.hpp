#pragma once

#include <optional>

#include "scatterd/frame.hpp"

namespace scatterd {

/// `decode_lz4_runs` may read so many bytes past the end of its block, and needs as many past that of its
/// output.
inline constexpr std::size_t lz4_spill = 64;

/// How much of a block's planes was written.
struct FilledPlanes {
  std::size_t bytes = 0;  ///< From here on the output is still zeros.
  /// The last plane that was written stands for all higher ones. That is usual, since a detector's gaps have
  /// the same bits in every plane.
  bool last_repeats = false;
};

/// Decodes one LZ4 block of `size` bytes, which are planes of `plane_bytes`, to `out`. That and its spill
/// must be zeros before, since runs of zeros are not written. It is made for nearly empty planes, and is
/// several times as fast on them as liblz4. Gives nothing if the block is corrupt.
std::optional<FilledPlanes> decode_lz4_runs(Bytes block, std::uint8_t* out, std::size_t size,
                                            std::size_t plane_bytes);

}  // namespace scatterd
