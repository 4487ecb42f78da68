#pragma once

#include "daemon/config/config.hpp"

namespace scatterd {

/// Reads every file that the config names and, if it knows the frames' shape, builds the matrices, without
/// touching a device, a socket or the output folder. Throws InputError.
void check_files(const Config& config);

}  // namespace scatterd
