#include "tools/scatter/files/growing_result.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <thread>

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/outputs/nexus/layout.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds between_looks{200};
constexpr std::chrono::minutes longest_remote_silence{10};
/// A look can fail for a moment, as while the file is recovered. So many failures in a row are an error.
constexpr int most_failures = 5;

/// On these file systems the writer may be on another machine, whose locks cannot be seen here.
bool is_shared_among_machines(int descriptor) {
  constexpr std::uint32_t gpfs = 0x47504653, lustre = 0x0BD00BD0, beegfs = 0x19830326, ceph = 0x00C36400,
                          nfs = 0x6969, fuse = 0x65735546;
  struct statfs found {};
  return fstatfs(descriptor, &found) == 0 &&
         std::ranges::count(std::array{gpfs, lustre, beegfs, ceph, nfs, fuse},
                            static_cast<std::uint32_t>(found.f_type)) > 0;
}

}  // namespace

/// Returns false while the file has not appeared.
bool GrowingResult::find_file() {
  const bool was_there = kept_ >= 0;
  if (was_there) {
    // This fails for a file that the daemon has replaced by a packed copy, which has the same name.
    std::error_code gone;
    const fs::path now = fs::canonical(fmt::format("/proc/self/fd/{}", static_cast<int>(kept_)), gone);
    if (!gone) {
      if (!fs::equivalent(now, path_, gone)) path_ = now;
      return true;
    }
  }
  if (!fs::exists(path_)) {
    if (was_there) throw InputError("{} was removed while it was followed", path_.string());
    if (!std::exchange(told_of_absence_, true)) log_info("waiting for {}", quoted_text(path_.string()));
    return false;
  }
  if (!fs::is_regular_file(path_)) throw InputError("{} is no result file of scatterd", path_.string());
  kept_ = Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (kept_ < 0)
    throw InputError("cannot read {}: {}", path_.string(), std::generic_category().message(errno));
  return true;
}

/// A writer holds a shared lock for as long as it lives. So does any other reader, which only delays the
/// news of a death.
bool GrowingResult::has_writer() const {
  if (flock(kept_, LOCK_EX | LOCK_NB) == 0) {
    flock(kept_, LOCK_UN);
    if (!is_shared_among_machines(kept_)) return false;
  } else if (errno == EWOULDBLOCK) {
    return true;
  }
  return fs::file_time_type::clock::now() - fs::last_write_time(path_) < longest_remote_silence;
}

/// The reason is read before the states, since it is written after them.
std::vector<FrameState> GrowingResult::read_ledger(Stage& stage) {
  const h5::Handle file = h5in::open_file(path_);
  check_is_result(file, path_.string());
  const std::string reason = entry_text(file, "ledger/reason"), start_time = entry_text(file, "start_time");
  if (start_time_.empty()) start_time_ = start_time;
  if (start_time != start_time_)
    throw InputError("{} was replaced by another series while it was followed", path_.string());
  if (!reason.empty()) stage = reason == "interrupted" ? Stage::abandoned : Stage::closed;
  // The ledger's length was cached when the file was checked, and it may have grown since.
  const h5::Handle states = h5in::open_dataset(file, "/entry/ledger/state");
  h5::check(H5Drefresh(states), "read the ledger");
  return read_states(file);
}

std::optional<GrowingResult::News> GrowingResult::look() {
  if (!find_file()) return std::nullopt;
  const auto held = h5::lock();
  // This is asked first, so that a writer that closes its series and goes is not taken for dead.
  const bool is_written = has_writer();
  Stage stage = is_written ? Stage::growing : Stage::abandoned;
  News news;
  try {
    news.states = read_ledger(stage);
    given_.resize(std::max(given_.size(), news.states.size()));
    for (std::uint64_t row = 0; row < news.states.size(); ++row) {
      if (news.states[row] == FrameState::done && !given_[row]) news.rows.push_back(row);
    }
    // Data is flushed before the ledger, so a file that is opened after the ledger was read has all of it.
    if (!news.rows.empty() || stage != Stage::growing) news.file = open_result(path_);
  } catch (const h5::Error& error) {
    // Until its first frame is done, the writer lets no reader in.
    const bool is_barred = h5in::is_barred_by_writer(error);
    if ((is_barred && is_written) || ++failures_ < most_failures) return std::nullopt;
    if (!is_barred) throw InputError("{}: {}", path_.string(), error.what());
    stage_ = Stage::abandoned;
    return std::nullopt;
  } catch (const InputError&) {
    if (++failures_ < most_failures) return std::nullopt;
    throw;
  }
  failures_ = 0;
  if (!news.file.is_open()) return std::nullopt;
  for (const std::uint64_t row : news.rows) given_[row] = true;
  stage_ = stage;
  return news;
}

std::optional<GrowingResult::News> GrowingResult::next() {
  while (!has_ended() && !interrupted()) {
    if (std::optional<News> news = look()) return news;
    std::this_thread::sleep_for(between_looks);
  }
  return std::nullopt;
}

void GrowingResult::check_writer() const {
  if (stage_ == Stage::abandoned)
    throw InputError("the writer of {} stopped without closing its series", path_.string());
}

}  // namespace scatterd
