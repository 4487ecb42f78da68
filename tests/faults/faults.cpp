// Preloaded into the daemon, this makes its disk or its device fail. A test switches a fault on by making a
// file in the folder $SCATTERD_FAULTS:
//   stall    HDF5's writes wait until that file is gone; the file `stalled` shows that one does
//   full     they fail as on a full disk
//   behind   only the chunks that are written behind fail, as on a broken disk
//   tear     the process is killed once it has overwritten a part of a file with other bytes
//   device   kernels cannot be launched
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>

namespace {

std::string path_of(const char* name) {
  const char* folder = std::getenv("SCATTERD_FAULTS");
  return std::string(folder != nullptr ? folder : "/nonexistent") + "/" + name;
}

bool is_on(const char* fault) {
  return access(path_of(fault).c_str(), F_OK) == 0;
}

template <class Function>
Function* real(Function* /*own*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

bool may_write() {
  if (is_on("stall")) close(creat(path_of("stalled").c_str(), 0600));
  while (is_on("stall")) usleep(10'000);
  if (!is_on("full")) return true;
  errno = ENOSPC;
  return false;
}

bool changes(int file, std::string_view bytes, off64_t offset) {
  std::string before(bytes.size(), '\0');
  return pread64(file, before.data(), before.size(), offset) == std::ssize(before) && before != bytes;
}

}  // namespace

extern "C" ssize_t pwrite64(int file, const void* data, size_t bytes, off64_t offset) {
  const bool tears = is_on("tear") && changes(file, {static_cast<const char*>(data), bytes}, offset);
  const ssize_t written = may_write() ? real(pwrite64, "pwrite64")(file, data, bytes, offset) : -1;
  if (tears) raise(SIGKILL);
  return written;
}

extern "C" ssize_t pwritev(int file, const iovec* parts, int count, off_t offset) {
  if (!is_on("behind")) return may_write() ? real(pwritev, "pwritev")(file, parts, count, offset) : -1;
  errno = EIO;
  return -1;
}

extern "C" ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  return pwrite64(file, data, bytes, offset);
}

extern "C" cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                                         const size_t* offset, const size_t* items, const size_t* group,
                                         cl_uint count, const cl_event* awaited, cl_event* event) {
  if (is_on("device")) return CL_OUT_OF_RESOURCES;
  return real(clEnqueueNDRangeKernel, "clEnqueueNDRangeKernel")(queue, kernel, axes, offset, items, group,
                                                                count, awaited, event);
}
