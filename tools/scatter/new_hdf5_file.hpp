#pragma once

#include <filesystem>
#include <functional>

#include "daemon/base/files.hpp"
#include "daemon/formats/hdf5/node.hpp"

namespace scatterd {

/// Makes an HDF5 file and has `fill` write it, with h5::lock() held. It throws if the file exists. The
/// file appears only once it is whole.
void write_new_hdf5(const std::filesystem::path& path, const std::function<void(const Node& root)>& fill);

}  // namespace scatterd
