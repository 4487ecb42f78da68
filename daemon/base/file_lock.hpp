#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace scatterd {

/// A non-blocking advisory lock (flock). The system releases it if the process dies.
class FileLock {
 public:
  /// `kind` is LOCK_SH or LOCK_EX.
  FileLock(const std::filesystem::path& path, int kind)
      : descriptor_(open(path.c_str(), (kind == LOCK_EX ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK)),
        refused_(descriptor_ >= 0 && flock(descriptor_, kind | LOCK_NB) != 0 && errno == EWOULDBLOCK) {}
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  /// Whether somebody else holds a conflicting lock. Always false on a file system without locks.
  bool is_refused() const { return refused_; }

 private:
  int descriptor_;
  bool refused_;
};

}  // namespace scatterd
