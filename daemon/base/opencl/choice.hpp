// Lists the OpenCL devices, and chooses the one that a config asks for.
#pragma once

#include <string>
#include <vector>

#include "scatterd/config.hpp"
#include "scatterd/status.hpp"

struct _cl_device_id;

namespace scatterd {

struct DeviceInfo {
  _cl_device_id* id = nullptr;
  std::uint32_t platform = 0, index_in_platform = 0;
  DeviceStatus status;
  std::string driver;
  std::size_t largest_buffer = 0, local_memory = 0, largest_group = 0;
  bool has_doubles = false;

  bool is_cpu() const { return status.type == "cpu"; }
};

std::vector<DeviceInfo> list_devices();

/// A line for each device, with the numbers that a config chooses it by.
std::string describe(const std::vector<DeviceInfo>& devices);

/// Returns a device that matches `config`, preferring GPUs, and among those the ones with double
/// precision. Throws PassingFault if none matches, and InputError if the chosen one lacks double precision.
DeviceInfo choose_device(const std::vector<DeviceInfo>& devices, const DeviceConfig& config);

}  // namespace scatterd
