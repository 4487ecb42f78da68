#pragma once

namespace scatterd::h5in {

/// Lets HDF5 read chunks of bzip2, Blosc and Zstandard through their libraries, where it has no plugin for
/// them. Hold h5::lock().
void register_library_filters();

}  // namespace scatterd::h5in
