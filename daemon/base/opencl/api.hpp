// The Khronos C++ bindings, set up for OpenCL 1.2.
#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <string_view>

#include "scatterd/errors.hpp"

namespace scatterd {

/// Throws DeviceError unless `status` is CL_SUCCESS. `doing` completes the message "cannot ...", as in
/// "allocate memory".
void check_cl(cl_int status, std::string_view doing);

}  // namespace scatterd
