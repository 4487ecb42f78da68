#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <type_traits>

#include "daemon/base/opencl/memory.hpp"
#include "scatterd/profile.hpp"

namespace scatterd {

/// The number of work-groups along each axis; of work-items, for a kernel that states no size for its groups.
struct Grid {
  std::size_t x = 1, y = 1, z = 1;
};

/// Commands for the device, run in order, for one thread. None of them waits: host memory given to a copy
/// must stay until `wait` returns. Each command's time goes into the profile under its `stage`, which must be
/// a literal, or its kernel's name.
class Queue {
 public:
  Queue(const Device& device, Profile& profile);

  const Device& device() const { return device_; }

  /// Copies through the device's queue for uploads, so this queue must not be using `to`.
  void upload(std::string_view stage, const void* from, std::size_t bytes, const Buffer& to,
              std::size_t offset = 0);
  void download(std::string_view stage, const Buffer& from, std::size_t offset, std::size_t bytes, void* to);

  /// Arguments are Buffers, or plain values of exactly the kernel's types.
  template <class... Arguments>
  void run(std::string_view name, Grid grid, const Arguments&... arguments) {
    run_from(device_.program(), name, grid, arguments...);
  }

  template <class... Arguments>
  void run_from(const cl::Program& program, std::string_view name, Grid grid, const Arguments&... arguments) {
    if (grid.x == 0 || grid.y == 0) return;
    Kernel& kernel = kernel_named(program, name);
    cl_uint index = 0;
    (set(kernel, index++, arguments), ...);
    launch(kernel, grid);
  }

  void copy(std::string_view stage, const Buffer& from, const Buffer& to, std::size_t bytes);

  /// `count` runs of `bytes`, the first at `offset` and each `pitch` after the one before.
  struct StridedRanges {
    std::size_t offset, bytes, count = 1, pitch = 0;
  };

  /// Copies the runs to one place, with no gaps.
  void gather(std::string_view stage, const Buffer& from, StridedRanges ranges, const Buffer& to,
              std::size_t offset);

  /// `bytes` is a multiple of 4.
  void clear(const Buffer& buffer, std::size_t offset, std::size_t bytes, std::uint32_t word = 0);

  /// The kernels that `enqueue` queues run after those of the last such call on any queue. Left to share a
  /// GPU, batches would finish together, and it would stand idle while they are all copied.
  void in_turn(const std::function<void()>& enqueue);

  /// Has the device start on the commands so far.
  void flush() { check_cl(queue_.flush(), "start commands"); }

  /// Returns when all commands are done. Throws DeviceError if one failed or the device's timeout passed.
  void wait();

 private:
  struct Kernel {
    cl::Kernel handle;
    std::size_t lanes;
    std::string name;
  };

  static void set(Kernel& kernel, cl_uint index, const Buffer& buffer) {
    set(kernel, index, buffer.handle()());
  }

  template <class T>
  static void set(Kernel& kernel, cl_uint index, const T& value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a cl_mem is passed as the pointer that it is
    constexpr std::size_t bytes = sizeof(T);
    static_assert(std::is_trivially_copyable_v<T> && bytes >= 4);
    check_cl(kernel.handle.setArg(index, bytes, &value), "set a kernel's argument");
  }

  std::vector<cl::Event> take_awaited(bool for_kernel);
  Kernel& kernel_named(const cl::Program& program, std::string_view name);
  void launch(const Kernel& kernel, Grid grid);

  const Device& device_;
  Profile& profile_;
  cl::CommandQueue queue_;
  std::map<cl_program, std::map<std::string, Kernel, std::less<>>> kernels_;
  cl::Event upload_, turn_;  ///< That the next command, and the next kernel, must wait for.
  cl::Event last_kernel_;
  std::vector<std::pair<std::string_view, cl::Event>> pending_;
};

}  // namespace scatterd
