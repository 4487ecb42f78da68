// Files whose writer was killed.
#pragma once

#include <filesystem>
#include <string>

#include "daemon/base/file_lock.hpp"

namespace scatterd {

/// Makes the file open in the plain way, and closes its ledger as `interrupted`. Returns a line that says
/// what it holds. A file that was closed in order is left as it is. Throws if the file is in use, or is past
/// repair.
std::string recover_file(const std::filesystem::path& path);

/// Does so for the files that a daemon had open in this output folder, and logs the outcome.
void recover_folder(const std::filesystem::path& directory);

/// Shows that a file is being written: by a shared lock on it, and if there is a `directory` by a hidden note
/// there, which outlasts a killed daemon.
class OpenFileMarker {
 public:
  OpenFileMarker(const std::filesystem::path& file, const std::filesystem::path& directory);
  ~OpenFileMarker();

 private:
  FileLock lock_;
  std::string note_;
};

}  // namespace scatterd
