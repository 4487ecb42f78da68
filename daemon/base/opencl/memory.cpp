#include "daemon/base/opencl/memory.hpp"

#include <fmt/core.h>

#include "daemon/base/numbers.hpp"

namespace scatterd {
namespace {

cl::Buffer allocate(const Device& device, cl_mem_flags flags, std::size_t bytes, void* memory = nullptr) {
  cl_int status = CL_SUCCESS;
  cl::Buffer buffer(device.context(), CL_MEM_READ_WRITE | flags, bytes, memory, &status);
  check_cl(status, fmt::format("allocate {} MiB", divide_up(bytes, mebibyte)));
  return buffer;
}

}  // namespace

Buffer::Buffer(const Device& device, Bytes content) {
  if (content.empty()) return;
  reserve(device, content.size());
  check_cl(device.uploads().enqueueWriteBuffer(buffer_, CL_FALSE, 0, content.size(), content.data()),
           "upload");
  check_cl(device.uploads().finish(), "upload");
}

Buffer Buffer::in_place(const Device& device, const void* memory, std::size_t bytes) {
  Buffer made;
  if (bytes > 0) made.buffer_ = allocate(device, CL_MEM_USE_HOST_PTR, bytes, const_cast<void*>(memory));
  made.bytes_ = bytes;
  return made;
}

void Buffer::reserve(const Device& device, std::size_t bytes) {
  if (bytes <= bytes_) return;
  *this = {};
  buffer_ = allocate(device, 0, bytes);
  bytes_ = bytes;
}

// NVIDIA pins a buffer that is made with ALLOC_HOST_PTR. It stays mapped, and is used only as the host's side
// of copies.
void Pinned::reserve(const Device& device, std::size_t bytes) {
  if (bytes <= bytes_) return;
  release();
  queue_ = device.uploads();
  buffer_ = allocate(device, CL_MEM_ALLOC_HOST_PTR, bytes);
  cl_int status = CL_SUCCESS;
  data_ = queue_.enqueueMapBuffer(buffer_, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes, nullptr,
                                  nullptr, &status);
  check_cl(status, "pin host memory");
  bytes_ = bytes;
}

void Pinned::release() {
  if (data_ != nullptr) {
    queue_.enqueueUnmapMemObject(buffer_, data_);
    queue_.flush();
  }
  buffer_ = {};
  data_ = nullptr;
  bytes_ = 0;
}

}  // namespace scatterd
