#include "daemon/opencl/queue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace scatterd {

Queue::Queue(const Device& device, Profile& profile)
    : device_(device), profile_(profile), queue_(device.make_queue()) {}

void Queue::upload(std::string_view stage, const void* from, std::size_t bytes, const Buffer& to) {
  if (bytes == 0) return;
  cl::Event event;
  check_cl(device_.uploads().enqueueWriteBuffer(to.handle(), CL_FALSE, 0, bytes, from, nullptr, &event),
           stage);
  check_cl(device_.uploads().flush(), stage);
  upload_ = event;
  pending_.emplace_back(stage, std::move(event));
}

void Queue::download(std::string_view stage, const Buffer& from, std::size_t offset, std::size_t bytes,
                     void* to) {
  if (bytes == 0) return;
  cl::Event event;
  const std::vector<cl::Event> awaited = take_awaited(false);
  check_cl(queue_.enqueueReadBuffer(from.handle(), CL_FALSE, offset, bytes, to, &awaited, &event), stage);
  pending_.emplace_back(stage, std::move(event));
}

std::vector<cl::Event> Queue::take_awaited(bool for_kernel) {
  std::vector<cl::Event> awaited;
  if (upload_() != nullptr) awaited.push_back(std::exchange(upload_, {}));
  if (for_kernel && turn_() != nullptr) awaited.push_back(std::exchange(turn_, {}));
  return awaited;
}

void Queue::in_turn(const std::function<void()>& enqueue) {
  if (device_.info().is_cpu()) return enqueue();
  const std::lock_guard lock(device_.turn_mutex_);
  turn_ = device_.last_turn_;
  enqueue();
  check_cl(queue_.flush(), "start commands");
  device_.last_turn_ = last_kernel_;
}

Queue::Kernel& Queue::kernel_named(std::string_view name) {
  if (const auto found = kernels_.find(name); found != kernels_.end()) return found->second;
  cl_int status = CL_SUCCESS;
  cl::Kernel kernel(device_.program(), std::string(name).c_str(), &status);
  check_cl(status, fmt::format("make the kernel {}", name));
  const std::size_t lanes =
      kernel.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(cl::Device(device_.info().id, true))[0];
  return kernels_[name] = {std::move(kernel), lanes};
}

void Queue::launch(std::string_view name, const Kernel& kernel, Grid grid) {
  if (grid.x == 0 || grid.y == 0) return;
  cl::Event event;
  const std::vector<cl::Event> awaited = take_awaited(true);
  check_cl(queue_.enqueueNDRangeKernel(kernel.handle, cl::NullRange, {grid.x * kernel.lanes, grid.y},
                                       {kernel.lanes, 1}, &awaited, &event),
           name);
  last_kernel_ = event;
  pending_.emplace_back(name, std::move(event));
}

// Polls, since a blocking call can neither time out nor, on NVIDIA, leave the core to other threads.
void Queue::wait() {
  using namespace std::chrono_literals;
  const auto commands = std::exchange(pending_, {});
  upload_ = turn_ = {};
  check_cl(queue_.flush(), "start commands");
  const Clock::time_point start = Clock::now();
  for (const auto& [stage, event] : commands) {
    for (cl_int state = CL_QUEUED;;) {
      check_cl(event.getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &state), stage);
      if (state == CL_COMPLETE) break;
      if (state < 0) check_cl(state, fmt::format("finish {}", stage));
      if (seconds_since(start) > device_.timeout_s()) {
        throw DeviceError(fmt::format("the device hangs: {} is not done after {} s (device.timeout_s)", stage,
                                      device_.timeout_s()));
      }
      std::this_thread::sleep_for(std::clamp<Clock::duration>((Clock::now() - start) / 32, 10us, 1ms));
    }
    const cl_ulong began = event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
    const cl_ulong ended = event.getProfilingInfo<CL_PROFILING_COMMAND_END>();
    profile_.record(stage, 1e-6 * static_cast<double>(ended - std::min(began, ended)));
  }
}

}  // namespace scatterd
