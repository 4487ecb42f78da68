// Recovery of result files whose writer was killed.
#pragma once

#include <filesystem>
#include <string>

#include "daemon/base/file_lock.hpp"

namespace scatterd {

/// Repairs the file so that it opens without SWMR, and closes its ledger as `interrupted`. Returns a one-line
/// summary. A file that was closed cleanly is left as it is. Throws if the file is in use or cannot be
/// repaired.
std::string recover_file(const std::filesystem::path& path);

/// Recovers the files that a killed daemon left open in this output folder, and logs the outcome.
void recover_folder(const std::filesystem::path& directory);

/// Marks a file as being written, by holding a shared lock on it. Unless `directory` is empty, it also puts a
/// hidden note there, by which `recover_folder` finds the file after a crash.
class OpenFileMarker {
 public:
  OpenFileMarker(const std::filesystem::path& file, const std::filesystem::path& directory);
  ~OpenFileMarker();

 private:
  FileLock lock_;
  std::string note_;
};

}  // namespace scatterd
