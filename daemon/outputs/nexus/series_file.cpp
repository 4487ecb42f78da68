#include "daemon/outputs/nexus/series_file.hpp"

#include <sys/stat.h>

#include "daemon/base/log.hpp"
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
  attempt([&] {
    create();
    open_marker_.emplace(status_.path, config.inputs.empty() ? fs::path() : directory_);
    // The publisher waits for the file's path, so it is reported before anything is written.
    series_->file.set(status_);
    entry_ = std::make_unique<NexusEntry>(file_, config, *series_, budget);
    entry_->flush();
  });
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

void SeriesFile::create() {
  fs::create_directories(directory_);  // it may have been moved away since the last series
  directory_ = fs::canonical(directory_);
  const fs::path wanted = path_for(series_->announcement.file)
                              .value_or(shard_path(directory_ / (safe_stem(series_->name) + ".h5"), shard_));
  const h5::Handle access = file_access();
  status_.path = take_free_path(wanted, [&](const fs::path& path) {
    try {
      file_ = {H5Fcreate(path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, access), "create the file"};
      return true;
    } catch (const h5::Error& error) {
      if (lowercase(error.what()).ends_with("file exists")) return false;
      throw;
    }
  });
}

void SeriesFile::put(const SeriesResults& results) {
  attempt([&] { entry_->put(results); });
}

void SeriesFile::put(const DerivedResult& derived) {
  attempt([&] { entry_->put(derived); });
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
    entry_.reset();
    file_.close("close");
    if (end.late_announcement) apply(*end.late_announcement);
  });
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
