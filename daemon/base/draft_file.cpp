#include "daemon/base/draft_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <random>

#include "daemon/base/files.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

DraftFile::DraftFile(std::filesystem::path target)
    : target_(std::move(target)), path_(target_.parent_path() / (std::string(prefix) + random_name())) {
  make_folder_for(target_);
}

DraftFile::~DraftFile() {
  unlink(path_.c_str());
}

void DraftFile::publish() const {
  if (!rename_exclusively(path_, target_)) throw InputError("cannot write {}: File exists", target_.string());
}

std::string random_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

bool rename_exclusively(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // Network file systems lack RENAME_NOREPLACE, and some lack hard links too. But all can create a file
  // exclusively, which holds the name until it is replaced.
  if (errno == EINVAL || errno == ENOSYS) {
    if (link(from.c_str(), to.c_str()) == 0) {
      unlink(from.c_str());
      return true;
    }
    const int holder = errno == EEXIST ? -1 : open(to.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (holder >= 0 && close(holder) == 0 && rename(from.c_str(), to.c_str()) == 0) return true;
  }
  if (errno == EEXIST) return false;
  throw std::system_error(errno, std::generic_category(), "cannot give the file its name " + to.string());
}

}  // namespace scatterd
