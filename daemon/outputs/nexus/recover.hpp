// Recovery of result files whose writer was killed.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "daemon/base/file_lock.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// Repairs the file so that it opens without SWMR, and closes its ledger as `interrupted`. Returns a one-line
/// summary. A file that was closed cleanly is left as it is. Throws if the file is in use or cannot be
/// repaired.
std::string recover_file(const std::filesystem::path& path);

/// Recovers the files that a killed daemon left open in this output folder, and logs the outcome.
class FolderRecovery {
 public:
  explicit FolderRecovery(const std::filesystem::path& directory);

  /// Tries again for the files that were in use. It may be called often, and does so every few seconds.
  void try_again();

 private:
  std::vector<std::filesystem::path> waiting_;  ///< Their notes.
  Clock::time_point tried_ = Clock::now();
};

/// Marks a file as being written, by holding a shared lock on it. Unless `directory` is empty, it also puts a
/// hidden note there, by which FolderRecovery finds the file after a crash.
class OpenFileMarker {
 public:
  OpenFileMarker(const std::filesystem::path& file, const std::filesystem::path& directory);
  ~OpenFileMarker();

 private:
  FileLock lock_;
  std::string note_;
};

}  // namespace scatterd
