#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Reads every file that the config names and, if it knows the frames' shape, builds the matrices, without
/// touching a socket or the output folder. It opens the device only for a config with users' kernels or
/// `stages`, and then makes a whole plan. Throws InputError.
void check_files(const Config& config);

}  // namespace scatterd
