#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Reads every file that the config names and, if it knows the frames' shape, makes a whole plan on the
/// config's device, without touching a socket or the output folder. On a machine that lacks the device it
/// only builds the matrices, unless the config has users' kernels or `stages`. Throws InputError.
void check_files(const Config& given);

}  // namespace scatterd
