// The Khronos C++ bindings, set up for OpenCL 1.2.
#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <stdexcept>
#include <string_view>

namespace scatterd {

/// The device or its driver failed. OpenCL cannot say whether it will work again, so this is fatal.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws DeviceError unless `status` is CL_SUCCESS. `doing`: "allocate memory".
void check_cl(cl_int status, std::string_view doing);

}  // namespace scatterd
