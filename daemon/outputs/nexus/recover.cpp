#include "daemon/outputs/nexus/recover.hpp"

#include "daemon/base/files.hpp"
#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/outputs/nexus/layout.hpp"
#include "daemon/outputs/nexus/ledger_group.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view note_prefix = ".scatterd-open-";
constexpr double retry_s = 2;
constexpr std::string_view doing = "recover the file";

/// The two properties are those that HDF5's own h5clear sets.
h5::Handle open_unclosed(const fs::path& path, unsigned mode) {
  const h5::Handle access(H5Pcreate(H5P_FILE_ACCESS), doing);
  hbool_t on = true;
  h5::check(H5Pset_file_locking(access, false, true), doing);
  if (mode == H5F_ACC_RDWR) {
    h5::check(H5Pset(access, "clear_status_flags", &on), doing);
    h5::check(H5Pset(access, "skip_eof_check", &on), doing);
  }
  return {H5Fopen(path.c_str(), mode, access), doing};
}

bool is_closed(hid_t file) {
  return !entry_text(file, "ledger/reason").empty();
}

/// Throws if the file opens but is not a result file, so that recovery does not write to such a file.
bool was_closed_cleanly(const fs::path& path) {
  for (const bool as_written : {false, true}) {
    try {
      const h5::Handle file = open_unclosed(path, H5F_ACC_RDONLY | (as_written ? H5F_ACC_SWMR_READ : 0));
      check_is_result(file, path.string());
      return !as_written && is_closed(file);
    } catch (const h5::Error&) {
      continue;
    }
  }
  return false;
}

/// Extends all per-frame datasets to the longest, since the writer may have died after growing only some.
void equalize_row_counts(hid_t file) {
  std::vector<h5::Handle> datasets;
  std::uint64_t rows = 0;
  for (const std::string& path : per_frame_paths(file))
    rows = std::max(rows, h5in::sizes_of(datasets.emplace_back(h5in::open_dataset(file, path)))[0]);
  for (const h5::Handle& dataset : datasets) {
    const h5in::Sizes found = h5in::sizes_of(dataset);
    std::vector<hsize_t> sizes(found.begin(), found.end());
    if (std::exchange(sizes[0], rows) < rows) h5::check(H5Dset_extent(dataset, sizes.data()), doing);
  }
}

/// Recovers the file that a note names, and removes the note. If the file is in use, it only gives its path.
std::optional<fs::path> recover_noted(const fs::path& note) {
  fs::path file;
  try {
    const fs::path relative = fs::path(text_of(read_file(note, 1 << 16))).lexically_normal();
    if (relative.empty()) return std::nullopt;  // the note is still being written
    if (relative.is_absolute() || *relative.begin() == "..")
      throw InputError("its note names a file outside the folder");
    file = note.parent_path() / relative;
    if (FileLock(file, LOCK_EX).is_refused()) return file;
    if (fs::exists(file)) log_warning("{}", recover_file(file));
  } catch (const std::exception& error) {
    log_error("{} was left open by a daemon, and cannot be recovered: {}", quoted_text(file.string()),
              error.what());
  }
  std::error_code ignored;
  fs::remove(note, ignored);
  return std::nullopt;
}

}  // namespace

std::string recover_file(const fs::path& path) {
  const FileLock lock(path, LOCK_EX);
  if (lock.is_refused())
    throw InputError("{} is in use: a daemon is writing it, or a reader has it open", path.string());
  const auto held = h5::lock();
  if (was_closed_cleanly(path)) return fmt::format("{} needs no recovery", path.string());
  h5::Handle file = open_unclosed(path, H5F_ACC_RDWR);
  h5::check(H5Fincrement_filesize(file, 0), doing);  // includes data written past the recorded end
  check_is_result(file, path.string());
  equalize_row_counts(file);
  const std::vector<FrameState> states = read_states(file);
  const Totals totals = totals_of(states);
  if (!is_closed(file))
    close_ledger(Node::root_of(file).open("entry/ledger"), totals, states.size(), "interrupted");
  file.close(doing);
  return fmt::format("{} is recovered: {} of its {} rows are done", path.string(), totals.done,
                     states.size());
}

FolderRecovery::FolderRecovery(const fs::path& directory) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored)) {
    if (!entry.path().filename().native().starts_with(note_prefix)) continue;
    if (const std::optional<fs::path> held = recover_noted(entry.path())) {
      log_info(
          "{} is in use by a reader or another daemon; if it needs recovery, that waits until it is free",
          quoted_text(held->string()));
      waiting_.push_back(entry.path());
    }
  }
}

void FolderRecovery::try_again() {
  if (waiting_.empty() || seconds_since(tried_) < retry_s) return;
  tried_ = Clock::now();
  std::erase_if(waiting_, [](const fs::path& note) {
    std::error_code ignored;
    return !fs::exists(note, ignored) || !recover_noted(note);
  });
}

OpenFileMarker::OpenFileMarker(const fs::path& file, const fs::path& directory) : lock_(file, LOCK_SH) {
  if (directory.empty()) return;
  const std::string text = file.lexically_relative(directory);
  std::string name = directory / fmt::format("{}XXXXXX", note_prefix);
  const int note = mkostemp(name.data(), O_CLOEXEC);
  if (note >= 0) note_ = name;
  if (note < 0 || write(note, text.data(), text.size()) != std::ssize(text)) {
    log_warning("{} cannot be noted as open, so after a crash it needs `scatter recover`",
                quoted_text(file.string()));
  }
  if (note >= 0) close(note);
}

OpenFileMarker::~OpenFileMarker() {
  if (!note_.empty()) unlink(note_.c_str());
}

}  // namespace scatterd
