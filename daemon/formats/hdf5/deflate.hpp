// HDF5's shuffle and deflate filters, applied outside the library, which would run them slowly and
// on one core.
#pragma once

#include <vector>

#include "daemon/formats/hdf5/handle.hpp"
#include "scatterd/frame.hpp"

namespace scatterd {

void declare_deflate(hid_t creation);
/// Says whether a dataset has just those two filters.
bool is_deflated(hid_t creation);

/// Shuffles and compresses a chunk of one or more items of `width` bytes, in the format of those filters. Any
/// thread may call it, without h5::lock().
std::vector<std::uint8_t> deflated(Bytes chunk, std::size_t width);

/// Undoes that, and throws h5::Error unless it fills `chunk` exactly.
void inflate_chunk(Bytes packed, std::size_t width, std::span<std::uint8_t> chunk);

}  // namespace scatterd
