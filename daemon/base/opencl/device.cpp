#include "daemon/base/opencl/device.hpp"

#include "daemon/base/cache.hpp"
#include "daemon/base/hash.hpp"
#include "daemon/base/log.hpp"

namespace scatterd {

// Each reload asks for its programs again, and a driver keeps some memory of every one that it has built.
cl::Program Device::build(const std::string& source, const std::string& options) const {
  constexpr std::size_t programs_kept = 64;
  const std::string name =
      "kernels-" + Hash().add(info_.status.name).add(info_.driver).add(options).add(source).hex();
  const std::lock_guard lock(built_mutex_);
  if (const auto found = built_.find(name); found != built_.end()) return found->second;
  if (built_.size() == programs_kept) built_.clear();
  const cl::Program program = load_or_compile(name, source, options);
  return built_[name] = program;
}

cl::Program Device::load_or_compile(const std::string& name, const std::string& source,
                                    const std::string& options) const {
  cl_int status = CL_SUCCESS;
  cl::Program::Binaries binaries(1);
  if (load_cached_vectors(name, binaries[0])) {
    cl::Program program(context_, {device_}, binaries, nullptr, &status);
    if (status == CL_SUCCESS && program.build(options.c_str()) == CL_SUCCESS) return program;
  }

  log_info("compiling kernels for {}", info_.status.name);
  cl::Program program = compile(source, options);
  binaries = program.getInfo<CL_PROGRAM_BINARIES>();
  if (binaries.size() == 1 && !binaries[0].empty()) store_cached_vectors(name, binaries[0]);
  return program;
}

cl::Program Device::compile(const std::string& source, const std::string& options) const {
  cl_int status = CL_SUCCESS;
  cl::Program program(context_, source, false, &status);
  check_cl(status, "load the kernels");
  if (program.build(options.c_str()) != CL_SUCCESS) {
    throw DeviceError("cannot compile the kernels:\n" + program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
  }
  return program;
}

Device::Device(const DeviceInfo& info, const Tuning& tuning, double timeout_s)
    : info_(info), tuning_(tuning), timeout_s_(timeout_s), device_(info.id, true) {
  cl_int status = CL_SUCCESS;
  context_ = cl::Context(device_, nullptr, nullptr, nullptr, &status);
  check_cl(status, "open " + info.status.name);
  program_ = build(kernel_source(), build_options(tuning, info));
  uploads_ = make_queue();
}

cl::CommandQueue Device::make_queue() const {
  cl_int status = CL_SUCCESS;
  cl::CommandQueue queue(context_, device_, CL_QUEUE_PROFILING_ENABLE, &status);
  check_cl(status, "make a command queue");
  return queue;
}

}  // namespace scatterd
