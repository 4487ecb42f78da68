#pragma once

#include <string>

#include "daemon/formats/hdf5/handle.hpp"

namespace scatterd::h5in {

/// Gives the path of the file's one stack, or else of its one image. Links to one dataset count once, and
/// masks, flats and darks count only if there is nothing else. Throws NoImagesError. Hold h5::lock().
std::string only_dataset(hid_t file);

}  // namespace scatterd::h5in
