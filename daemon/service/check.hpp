#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Reads every file that the config names and, if it knows the frames' shape, builds the matrices, without
/// touching a socket or the output folder. Only users' kernels need the device, to be compiled. Throws
/// InputError.
void check_files(const Config& config);

}  // namespace scatterd
