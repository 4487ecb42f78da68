#include "daemon/base/opencl/api.hpp"

#include <fmt/core.h>

namespace scatterd {
namespace {

std::string_view meaning_of(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE:
      return " (the device is not available)";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return " (the device is out of memory)";
    case CL_OUT_OF_RESOURCES:
      return " (out of resources, or the device was lost)";
    case CL_OUT_OF_HOST_MEMORY:
      return " (the host is out of memory)";
    case CL_INVALID_BUFFER_SIZE:
      return " (a buffer is too large for the device)";
    default:
      return "";
  }
}

}  // namespace

void check_cl(cl_int status, std::string_view doing) {
  if (status == CL_SUCCESS) return;
  throw DeviceError(fmt::format("cannot {}: OpenCL error {}{}", doing, status, meaning_of(status)));
}

}  // namespace scatterd
