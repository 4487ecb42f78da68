#include "daemon/outputs/nexus/series_file.hpp"

#include <sys/stat.h>

#include "daemon/base/draft_file.hpp"
#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/copy.hpp"
#include "daemon/formats/hdf5/write_behind.hpp"
#include "daemon/outputs/nexus/file_name.hpp"
#include "daemon/outputs/nexus/provenance.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

h5::Handle file_access() {
  constexpr std::string_view doing = "set up file access";
  h5::Handle access(H5Pcreate(H5P_FILE_ACCESS), doing);
  h5::check(H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110), doing);  // the oldest with SWMR
  h5::check(H5Pset_file_locking(access, false, true), doing);  // a reader's lock must not stop us
  // PagedDataset buffers its own chunks. HDF5's buffers would add a copy and delay writes until the dataset
  // closes, and a close that fails leaves a dangling identifier in the library.
  h5::check(H5Pset_cache(access, 0, 0, 0, 1), doing);
  h5::check(H5Pset_sieve_buf_size(access, 0), doing);
  h5::allow_write_behind(access);
  return access;
}

}  // namespace

template <class Action>
void SeriesFile::attempt(Action action) {
  if (!status_.error.empty()) return;
  const auto held = h5::lock();
  try {
    action();
  } catch (const std::exception& error) {
    status_.error = error.what();
    log_error("the series {} is not being written to {}: {}", quoted_text(series_->name),
              quoted_text(status_.path.empty() ? directory_.string() : status_.path), status_.error);
    entry_.reset();
    file_ = {};
    series_->file.set(status_);
  }
}

SeriesFile::SeriesFile(std::shared_ptr<const Series> series, const Config& config, fs::path directory,
                       PageBudget& budget)
    : series_(std::move(series)), directory_(std::move(directory)), shard_(config.shard) {
  attempt([&] { create(config, budget); });
  series_->file.set(status_);
}

SeriesFile::~SeriesFile() {
  attempt([&] {
    if (entry_) entry_->flush();
    entry_.reset();
    file_.close("close");
  });
  open_marker_.reset();
  status_.stage = FileStatus::Stage::closed;
  series_->file.set(status_);
}

/// Returns nothing for an empty or unusable name. The caller then uses the series' name, so no data is lost.
std::optional<fs::path> SeriesFile::path_for(const std::string& requested) const {
  if (requested.empty()) return std::nullopt;
  try {
    return shard_path(requested_path(directory_, requested, series_->name), shard_);
  } catch (const InputError& error) {
    log_warning("meta.file {} of the series {} is not used: {}", quoted_text(requested),
                quoted_text(series_->name), error.what());
    return std::nullopt;
  }
}

// The file gets its name only once it can be recovered.
void SeriesFile::create(const Config& config, PageBudget& budget) {
  fs::create_directories(directory_);  // it may have been moved away since the last series
  directory_ = fs::canonical(directory_);
  const fs::path wanted = path_for(series_->announcement.file)
                              .value_or(shard_path(directory_ / (safe_stem(series_->name) + ".h5"), shard_));
  const DraftFile draft(wanted);
  file_ = {H5Fcreate(draft.path().c_str(), H5F_ACC_EXCL, H5P_DEFAULT, file_access()), "create the file"};
  entry_ = std::make_unique<NexusEntry>(file_, config, *series_, budget);
  entry_->flush();
  OpenFileMarker& marker =
      open_marker_.emplace(draft.path(), config.inputs.empty() ? fs::path() : directory_);
  status_.path = take_free_path(wanted, [&](const fs::path& path) {
    marker.note(path);
    return rename_exclusively(draft.path(), path);
  });
}

// Until SWMR has begun, HDF5 writes new objects in any order, so a kill could leave a file that is beyond
// repair.
template <class Results>
void SeriesFile::put_any(const Results& results, bool lays_out) {
  attempt([&] {
    const bool is_at_risk = lays_out && !entry_->is_laid_out();
    if (is_at_risk) {
      if (entry_->has_unflushed()) entry_->flush();
      open_marker_.value().keep_copy();
    }
    entry_->prepare_for(results);
    if (is_at_risk) open_marker_.value().drop_copy();
    entry_->put(results);
  });
}

void SeriesFile::put(const SeriesResults& results) {
  put_any(results, results.description != nullptr);
}

void SeriesFile::put(const DerivedResult& derived) {
  put_any(derived, true);
}

/// Writing to a removed file succeeds, so nothing else would show it.
void SeriesFile::check_still_there() const {
  void* descriptor = nullptr;
  h5::check(H5Fget_vfd_handle(file_, H5P_DEFAULT, &descriptor), "look at the file");
  struct stat status {};
  if (fstat(*static_cast<int*>(descriptor), &status) == 0 && status.st_nlink == 0)
    throw std::runtime_error("the file was removed while it was being written");
}

void SeriesFile::flush_if_due() {
  attempt([&] {
    check_still_there();
    entry_->flush_if_due();
  });
}

void SeriesFile::close(const SeriesEnd& end) {
  attempt([&] {
    check_still_there();
    entry_->finish(end);
    const std::uint64_t dead_bytes = entry_->dead_bytes();
    entry_.reset();
    file_.close("close");
    drop_dead_room(dead_bytes);
    if (end.late_announcement) apply(*end.late_announcement);
  });
}

/// Each flush of a slow series leaves a dead copy of its unfinished chunks, which can be most of its file.
void SeriesFile::drop_dead_room(std::uint64_t dead_bytes) const {
  try {
    if (dead_bytes > 0 && 2 * dead_bytes > fs::file_size(status_.path)) repack(status_.path, file_access());
  } catch (const std::exception& error) {
    log_warning("{} is whole, but stays larger than it need be: {}", quoted_text(status_.path), error.what());
  }
}

void SeriesFile::apply(const Announcement& late) {
  file_ = {H5Fopen(status_.path.c_str(), H5F_ACC_RDWR, file_access()), "reopen the file for its late meta"};
  replace_meta(file_, late.meta);
  file_.close("close");
  const auto wanted = path_for(late.file);
  if (!wanted || *wanted == status_.path) return;
  status_.path =
      take_free_path(*wanted, [&](const fs::path& to) { return rename_exclusively(status_.path, to); });
}

}  // namespace scatterd
