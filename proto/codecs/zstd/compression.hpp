// One block of Zstandard.
#pragma once

#include "scatterd/frame.hpp"

namespace scatterd {

/// The level that scatterd compresses at, which is also that of libzstd and of hdf5plugin.
inline constexpr int zstd_level = 3;

/// Gives false unless the block is sound and fills `out` exactly. Any thread may call it.
bool zstd_decompress(Bytes block, std::span<std::uint8_t> out);

}  // namespace scatterd
