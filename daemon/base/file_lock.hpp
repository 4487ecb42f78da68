#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace scatterd {

/// An advisory lock, which ends with its process. It never waits.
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

  /// Another holds it. A file system without locks refuses nobody.
  bool is_refused() const { return refused_; }

 private:
  int descriptor_;
  bool refused_;
};

}  // namespace scatterd
