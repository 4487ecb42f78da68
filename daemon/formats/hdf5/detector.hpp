#pragma once

#include "daemon/formats/hdf5/access.hpp"
#include "scatterd/messages.hpp"

namespace scatterd::h5in {

/// What /entry/instrument says of the detector, as DECTRIS' file writer and NXmx lay it out; nothing if
/// there is no such group. `channel` is a channel's name, or empty. Hold h5::lock().
std::optional<DetectorInfo> read_detector(hid_t file, const std::string& channel);

/// The number of images that the detector was set to take.
std::optional<std::uint64_t> announced_images(hid_t file);

}  // namespace scatterd::h5in
