#pragma once

#include "scatterd/frame.hpp"

namespace scatterd {

/// `decode_lz4_runs` may write so many bytes past the end of its output.
inline constexpr std::size_t lz4_spill = 64;

/// Decodes one LZ4 block into exactly `size` bytes at `out`, and gives false if the block is corrupt. It is
/// made for nearly empty bit planes, whose long runs it fills several times as fast as liblz4.
bool decode_lz4_runs(Bytes block, std::uint8_t* out, std::size_t size);

}  // namespace scatterd
