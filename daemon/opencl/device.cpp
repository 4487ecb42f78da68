#include "daemon/opencl/device.hpp"

#include "daemon/base/cache.hpp"
#include "daemon/base/hash.hpp"
#include "daemon/base/log.hpp"

namespace scatterd {
namespace {

cl::Program build(const cl::Context& context, const cl::Device& device, const DeviceInfo& info,
                  const std::string& options) {
  const std::string name =
      "kernels-" + Hash().add(info.status.name).add(info.driver).add(options).add(kernel_source()).hex();
  cl_int status = CL_SUCCESS;
  cl::Program::Binaries binaries(1);
  if (load_cached_vectors(name, binaries[0])) {
    cl::Program program(context, {device}, binaries, nullptr, &status);
    if (status == CL_SUCCESS && program.build(options.c_str()) == CL_SUCCESS) return program;
  }

  log_info("compiling the kernels for {}", info.status.name);
  cl::Program program(context, kernel_source(), false, &status);
  check_cl(status, "load the kernels");
  if (program.build(options.c_str()) != CL_SUCCESS) {
    throw DeviceError("cannot compile the kernels:\n" + program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device));
  }
  binaries = program.getInfo<CL_PROGRAM_BINARIES>();
  if (binaries.size() == 1 && !binaries[0].empty()) store_cached_vectors(name, binaries[0]);
  return program;
}

}  // namespace

Device::Device(const DeviceInfo& info, const Tuning& tuning, double timeout_s)
    : info_(info), tuning_(tuning), timeout_s_(timeout_s), device_(info.id, true) {
  cl_int status = CL_SUCCESS;
  context_ = cl::Context(device_, nullptr, nullptr, nullptr, &status);
  check_cl(status, "open " + info.status.name);
  program_ = build(context_, device_, info, build_options(tuning, info));
  uploads_ = make_queue();
}

cl::CommandQueue Device::make_queue() const {
  cl_int status = CL_SUCCESS;
  cl::CommandQueue queue(context_, device_, CL_QUEUE_PROFILING_ENABLE, &status);
  check_cl(status, "make a command queue");
  return queue;
}

}  // namespace scatterd
