// Copying between HDF5 files. Every function needs h5::lock() held, and throws h5::Error.
#pragma once

#include <filesystem>

#include "daemon/formats/hdf5/handle.hpp"

namespace scatterd {

void copy_attributes(hid_t from, hid_t to);

/// Replaces a closed file by a copy that has no unused room. Chunks are copied as they are stored. Both files
/// are opened with the properties `access`.
void repack(const std::filesystem::path& path, hid_t access);

}  // namespace scatterd
