#include "daemon/base/opencl/queue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace scatterd {

Queue::Queue(const Device& device, Profile& profile)
    : device_(device), profile_(profile), queue_(device.make_queue()) {}

void Queue::upload(std::string_view stage, const void* from, std::size_t bytes, const Buffer& to,
                   std::size_t offset) {
  if (bytes == 0) return;
  cl::Event event;
  check_cl(device_.uploads().enqueueWriteBuffer(to.handle(), CL_FALSE, offset, bytes, from, nullptr, &event),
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
  flush();
  device_.last_turn_ = last_kernel_;
}

void Queue::copy(std::string_view stage, const Buffer& from, const Buffer& to, std::size_t bytes) {
  const std::vector<cl::Event> awaited = take_awaited(true);
  cl::Event event;
  check_cl(queue_.enqueueCopyBuffer(from.handle(), to.handle(), 0, 0, bytes, &awaited, &event), stage);
  pending_.emplace_back(stage, std::move(event));
}

void Queue::gather(std::string_view stage, const Buffer& from, StridedRanges ranges, const Buffer& to,
                   std::size_t offset) {
  if (ranges.bytes == 0 || ranges.count == 0) return;
  const std::vector<cl::Event> awaited = take_awaited(true);
  cl::Event event;
  check_cl(
      queue_.enqueueCopyBufferRect(from.handle(), to.handle(), {ranges.offset, 0, 0}, {offset, 0, 0},
                                   {ranges.bytes, ranges.count, 1}, ranges.pitch, 0, 0, 0, &awaited, &event),
      stage);
  pending_.emplace_back(stage, std::move(event));
}

void Queue::clear(const Buffer& buffer, std::size_t offset, std::size_t bytes, std::uint32_t word) {
  if (bytes == 0) return;
  const std::vector<cl::Event> awaited = take_awaited(true);
  cl::Event event;
  check_cl(queue_.enqueueFillBuffer(buffer.handle(), cl_uint{word}, offset, bytes, &awaited, &event),
           "clear");
  pending_.emplace_back("clear", std::move(event));
}

Queue::Kernel& Queue::kernel_named(const cl::Program& program, std::string_view name) {
  auto& [known, used_at] = kernels_[program()];
  used_at = waits_;
  if (const auto found = known.find(name); found != known.end()) return found->second;
  cl_int status = CL_SUCCESS;
  cl::Kernel kernel(program, std::string(name).c_str(), &status);
  check_cl(status, fmt::format("make the kernel {}", name));
  const std::size_t lanes =
      kernel.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(cl::Device(device_.info().id, true))[0];
  return known[std::string(name)] = {std::move(kernel), lanes, std::string(name)};
}

void Queue::launch(const Kernel& kernel, Grid grid) {
  cl::Event event;
  const std::vector<cl::Event> awaited = take_awaited(true);
  const cl::NDRange group = kernel.lanes == 0 ? cl::NullRange : cl::NDRange(kernel.lanes, 1, 1);
  check_cl(queue_.enqueueNDRangeKernel(kernel.handle, cl::NullRange,
                                       {grid.x * std::max<std::size_t>(1, kernel.lanes), grid.y, grid.z},
                                       group, &awaited, &event),
           kernel.name);
  last_kernel_ = event;
  pending_.emplace_back(kernel.name, std::move(event));
}

// Polls, since a blocking call can neither time out nor, on NVIDIA, leave the core to other threads.
void Queue::wait() {
  using namespace std::chrono_literals;
  const auto commands = std::exchange(pending_, {});
  upload_ = turn_ = {};
  flush();
  Clock::time_point start = Clock::now(), polled = start;
  for (const auto& [stage, event] : commands) {
    for (cl_int state = CL_QUEUED;;) {
      check_cl(event.getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &state), stage);
      if (state == CL_COMPLETE) break;
      if (state < 0) check_cl(state, fmt::format("finish {}", stage));
      // A long gap between two polls means that the whole process was paused, which is not the device's
      // fault.
      const Clock::time_point now = Clock::now();
      if (now - polled > 250ms) start += now - polled;
      polled = now;
      if (now - start > duration_of(device_.timeout_s())) {
        throw DeviceError(fmt::format("the device hangs: {} is not done after {} s (device.timeout_s)", stage,
                                      device_.timeout_s()));
      }
      std::this_thread::sleep_for(std::clamp<Clock::duration>((Clock::now() - start) / 32, 10us, 1ms));
    }
    const cl_ulong began = event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
    const cl_ulong ended = event.getProfilingInfo<CL_PROFILING_COMMAND_END>();
    profile_.record(stage, 1e-6 * static_cast<double>(ended - std::min(began, ended)));
  }
  // A kernel keeps its program alive, and each reload may bring new programs.
  constexpr std::size_t programs_kept = 8, waits_kept = 32;
  ++waits_;
  if (kernels_.size() > programs_kept)
    std::erase_if(kernels_,
                  [&](const auto& program) { return program.second.used_at + waits_kept < waits_; });
}

}  // namespace scatterd
