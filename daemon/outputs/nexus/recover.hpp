// Recovery of result files whose writer was killed.
#pragma once

#include <filesystem>
#include <map>
#include <string>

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

  /// Tries again for the files that were in use or could not be written. It may be called often, and does so
  /// every few seconds.
  void try_again();

 private:
  /// The note of each file that waits, and what it was last said to wait for.
  std::map<std::filesystem::path, std::string> waiting_;
  Clock::time_point tried_;
};

/// Marks a file as being written, by holding a shared lock on it. Unless `directory` is empty, it also keeps
/// hidden files there, from which FolderRecovery mends the file after a crash.
class OpenFileMarker {
 public:
  OpenFileMarker(const std::filesystem::path& file, std::filesystem::path directory);
  ~OpenFileMarker();

  /// Notes the name that the file is about to get.
  void note(const std::filesystem::path& file);

  /// Between these two calls, recovery puts the file back as it is at the first.
  void keep_copy() const;
  void drop_copy() const;

 private:
  FileLock lock_;
  std::filesystem::path directory_, note_, file_;
};

}  // namespace scatterd
