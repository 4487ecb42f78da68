// Writing whole chunks on another thread, while HDF5 goes on. Every function needs h5::lock() held.
#pragma once

#include <memory>

#include "daemon/formats/hdf5/handle.hpp"
#include "scatterd/frame.hpp"

namespace scatterd::h5 {

/// Lets the files that are opened with `access` write behind.
void allow_write_behind(hid_t access);

/// Stores a chunk as H5Dwrite_chunk does. If the file allows it, and an `owner` keeps the bytes valid, they
/// may be written later. Whatever else is written to the file or read from it waits for them.
void write_chunk(hid_t dataset, const hsize_t* corner, Bytes chunk, std::shared_ptr<const void> owner);

}  // namespace scatterd::h5
