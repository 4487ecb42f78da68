#pragma once

#include "daemon/base/bytes.hpp"

namespace scatterd::h5in {

/// Ends a filter's callback: puts `chunk` in place of HDF5's `*buffer` and gives its size, or 0 for a
/// failure.
std::size_t replace_chunk(Bytes chunk, std::size_t* capacity, void** buffer);

/// Lets HDF5 read chunks of bzip2, Blosc and Zstandard through their libraries, where it has no plugin for
/// them. Hold h5::lock().
void register_library_filters();

}  // namespace scatterd::h5in
