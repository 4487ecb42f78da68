#include "daemon/base/opencl/choice.hpp"

#include <algorithm>
#include <cstdlib>

#include "daemon/base/numbers.hpp"
#include "daemon/base/opencl/api.hpp"
#include "daemon/base/passing_fault.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

DeviceInfo info_of(const cl::Platform& platform, const cl::Device& device) {
  const cl_device_type type = device.getInfo<CL_DEVICE_TYPE>();
  DeviceInfo info;
  info.id = device();
  info.status.name = trimmed(device.getInfo<CL_DEVICE_NAME>());
  info.status.platform = trimmed(platform.getInfo<CL_PLATFORM_NAME>());
  info.status.type = (type & CL_DEVICE_TYPE_GPU) != 0   ? "gpu"
                     : (type & CL_DEVICE_TYPE_CPU) != 0 ? "cpu"
                                                        : "other";
  info.status.memory_bytes = device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>();
  info.driver = device.getInfo<CL_DRIVER_VERSION>();
  info.largest_buffer = device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  info.local_memory = device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>();
  info.largest_group = device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>();
  info.has_doubles = device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_khr_fp64") != std::string::npos;
  return info;
}

bool matches(const DeviceInfo& device, std::size_t index, const DeviceConfig& config) {
  if (config.type == DeviceType::gpu && device.status.type != "gpu") return false;
  if (config.type == DeviceType::cpu && !device.is_cpu()) return false;
  if (config.platform && *config.platform != device.platform) return false;
  if (config.index && *config.index != (config.platform ? device.index_in_platform : index)) return false;
  return lowercase(device.status.name).find(lowercase(config.name)) != std::string::npos;
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  // Otherwise PoCL lets an integer division by zero pass silently anywhere in the process.
  [[maybe_unused]] static const int once = setenv("POCL_SIGFPE_HANDLER", "0", 0);
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);  // fails if there is none
  std::vector<DeviceInfo> all;
  for (std::size_t p = 0; p < platforms.size(); ++p) {
    std::vector<cl::Device> devices;
    platforms[p].getDevices(CL_DEVICE_TYPE_ALL, &devices);
    for (std::size_t d = 0; d < devices.size(); ++d) {
      DeviceInfo& info = all.emplace_back(info_of(platforms[p], devices[d]));
      info.platform = to_u32(p);
      info.index_in_platform = to_u32(d);
    }
  }
  return all;
}

std::string describe(const std::vector<DeviceInfo>& devices) {
  if (devices.empty()) {
    return "no OpenCL device: install the GPU's driver, or pocl-opencl-icd, which needs a writable cache "
           "folder (POCL_CACHE_DIR)\n";
  }
  std::string text;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const DeviceInfo& device = devices[i];
    text += fmt::format("index {} (platform {}, index {}): {}, {}, {} MiB, {}\n", i, device.platform,
                        device.index_in_platform, device.status.type, device.status.name,
                        device.status.memory_bytes / mebibyte, device.status.platform);
  }
  return text;
}

DeviceInfo choose_device(const std::vector<DeviceInfo>& devices, const DeviceConfig& config) {
  std::vector<DeviceInfo> matching;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (matches(devices[i], i, config)) matching.push_back(devices[i]);
  }
  if (matching.empty()) {
    throw PassingFault("no device is what the config's `device` asks for. There is:\n{}",
                       trimmed(describe(devices)));
  }
  const auto is_other = [](const DeviceInfo& device) { return device.status.type != "gpu"; };
  if (!std::ranges::all_of(matching, is_other)) std::erase_if(matching, is_other);
  const auto lacks_doubles = [](const DeviceInfo& device) { return !device.has_doubles; };
  if (!std::ranges::all_of(matching, lacks_doubles)) std::erase_if(matching, lacks_doubles);
  const DeviceInfo& chosen = matching[config.turn % matching.size()];
  if (!chosen.has_doubles) {
    throw InputError("{} has no double precision (cl_khr_fp64), which the sums need; set device.type to cpu",
                     chosen.status.name);
  }
  return chosen;
}

}  // namespace scatterd
