#pragma once

#include <span>
#include <vector>

#include "daemon/base/opencl/device.hpp"

namespace scatterd {

/// Memory on the device. An empty Buffer reaches a kernel as a null pointer.
class Buffer {
 public:
  Buffer() = default;

  /// Uploads `content`, and returns when the upload is complete.
  Buffer(const Device& device, Bytes content);
  template <class T>
  Buffer(const Device& device, const std::vector<T>& content)
      : Buffer(device, bytes_of(std::span(content))) {}

  /// Gives a buffer that lies in the host's `memory`, for a CPU. Kernels read what is there. What they write
  /// is there after a download to the same place, which copies nothing. `memory` must outlast the commands.
  static Buffer in_place(const Device& device, const void* memory, std::size_t bytes);

  /// Makes it hold at least `bytes`. Growing loses the content; commands already queued keep the old memory.
  void reserve(const Device& device, std::size_t bytes);

  std::size_t bytes() const { return bytes_; }
  const cl::Buffer& handle() const { return buffer_; }

 private:
  cl::Buffer buffer_;
  std::size_t bytes_ = 0;
};

/// Host memory that the device copies to and from at the full speed of its link.
class Pinned {
 public:
  Pinned() = default;
  Pinned(const Device& device, std::size_t bytes) { reserve(device, bytes); }
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned() { release(); }

  /// Makes it hold at least `bytes`. Growing loses the content, and no copy may be under way.
  void reserve(const Device& device, std::size_t bytes);

  std::size_t bytes() const { return bytes_; }

  template <class T = std::uint8_t>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  void release();

  cl::CommandQueue queue_;
  cl::Buffer buffer_;
  void* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace scatterd
