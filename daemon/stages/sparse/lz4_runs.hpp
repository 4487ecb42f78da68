#pragma once

#include <optional>

#include "scatterd/frame.hpp"

namespace scatterd {

/// `decode_lz4_runs` may read so many bytes past the end of its block, and needs as many past that of its
/// output.
inline constexpr std::size_t lz4_spill = 64;

/// Decodes one LZ4 block into exactly `size` bytes at `out`. These and their spill must be zeros before,
/// since runs of zeros are not written. It is made for nearly empty bit planes, and is several times as fast
/// on them as liblz4. Gives a length from which on all bytes are still zeros, or nothing if the block is
/// corrupt.
std::optional<std::size_t> decode_lz4_runs(Bytes block, std::uint8_t* out, std::size_t size);

}  // namespace scatterd
