#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <type_traits>

#include "daemon/base/opencl/memory.hpp"
#include "scatterd/profile.hpp"

namespace scatterd {

/// The number of work-groups along each axis. For a kernel with no fixed group size, it counts work-items.
struct Grid {
  std::size_t x = 1, y = 1, z = 1;
};

/// An in-order command queue, for use by one thread. Commands are asynchronous, so host memory given to a
/// copy must stay valid until `wait` returns. Each command's time is recorded in the profile under its
/// kernel's name or its `stage`, which must be a string literal.
class Queue {
 public:
  Queue(const Device& device, Profile& profile);

  const Device& device() const { return device_; }

  /// Uploads use the device's shared queue, so no unfinished command of this queue may be using `to`.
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

  /// `count` ranges of `bytes` each. The first starts at `offset`, and they start `pitch` bytes apart.
  struct StridedRanges {
    std::size_t offset, bytes, count = 1, pitch = 0;
  };

  /// Copies the ranges back to back into `to`, starting at `offset`.
  void gather(std::string_view stage, const Buffer& from, StridedRanges ranges, const Buffer& to,
              std::size_t offset);

  /// Fills part of a buffer with `word`. `bytes` must be a multiple of 4.
  void clear(const Buffer& buffer, std::size_t offset, std::size_t bytes, std::uint32_t word = 0);

  /// On a GPU, the kernels that `enqueue` queues wait for those of the previous `in_turn` call on any queue.
  /// Batches that ran at once would finish together, and the GPU would be idle while they are all copied.
  void in_turn(const std::function<void()>& enqueue);

  /// Submits the queued commands to the device, without waiting.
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
  struct ProgramKernels {
    std::map<std::string, Kernel, std::less<>> by_name;
    std::uint64_t used_at = 0;  ///< The value of `waits_` when one of them was last asked for.
  };
  std::map<cl_program, ProgramKernels> kernels_;
  std::uint64_t waits_ = 0;
  /// The next command must wait for `upload_`, and the next kernel also for `turn_`.
  cl::Event upload_, turn_;
  cl::Event last_kernel_;
  std::vector<std::pair<std::string_view, cl::Event>> pending_;
};

}  // namespace scatterd
