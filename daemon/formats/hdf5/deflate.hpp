// HDF5's shuffle and deflate filters, applied outside the library, which would run them slowly and
// on one core.
#pragma once

#include <vector>

#include "daemon/formats/hdf5/handle.hpp"
#include "scatterd/frame.hpp"

namespace scatterd {

void declare_deflate(hid_t creation);

/// Shuffles and compresses a chunk of one or more items of `width` bytes, in the format of those filters. Any
/// thread may call it, without h5::lock().
std::vector<std::uint8_t> deflated(Bytes chunk, std::size_t width);

}  // namespace scatterd
