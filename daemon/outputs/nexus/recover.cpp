#include "daemon/outputs/nexus/recover.hpp"

#include "daemon/base/draft_file.hpp"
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

fs::path copy_for(const fs::path& note) {
  return note.parent_path() / (".scatterd-copy-" + note.filename().string().substr(note_prefix.size()));
}

fs::path file_of_note(const fs::path& note) {
  const fs::path relative = fs::path(text_of(read_file(note, 1 << 16))).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..")
    throw InputError("its note names no file in the folder");
  return note.parent_path() / relative;
}

/// Says whether an error's text is that of a fault of the disk or of the permissions, which can be mended.
bool may_pass(std::string_view error) {
  return std::ranges::any_of(
      std::array{EACCES, EPERM, EROFS, ENOSPC, EDQUOT, EIO, ESTALE, EMFILE, ENFILE, EAGAIN},
      [&](int code) { return error.ends_with(std::generic_category().message(code)); });
}

/// Recovers the file that a note names, and removes the note. If that must wait, it says for what.
std::string recover_noted(const fs::path& note) {
  fs::path file = note;
  std::error_code ignored;
  try {
    if (!fs::exists(note)) return "";  // Its daemon has closed the file.
    file = file_of_note(note);
    if (FileLock(file, LOCK_EX).is_refused()) {
      return fmt::format(
          "{} is in use by a reader or another daemon; if it needs recovery, that waits until it is free",
          quoted_text(file.string()));
    }
    if (fs::exists(file) && fs::exists(copy_for(note)))
      fs::copy_file(copy_for(note), file, fs::copy_options::overwrite_existing);
    if (fs::exists(file)) log_warning("{}", recover_file(file));
  } catch (const std::exception& error) {
    if (may_pass(error.what()))
      return fmt::format("the recovery of {} waits, and is tried again: {}", quoted_text(file.string()),
                         error.what());
    log_error("{} was left open by a daemon, and cannot be recovered: {}", quoted_text(file.string()),
              error.what());
  }
  fs::remove(copy_for(note), ignored);
  fs::remove(note, ignored);
  return "";
}

/// A draft that nobody has written to for a day is that of a program that was killed.
void remove_if_abandoned(const fs::path& draft) {
  std::error_code error;
  const fs::file_time_type written = fs::last_write_time(draft, error);
  if (!error && fs::file_time_type::clock::now() - written > std::chrono::hours(24)) fs::remove(draft, error);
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
  if (!is_closed(file)) {
    Verdict verdict = verdict_of_rows(states, [&](const std::string& flags) {
      return h5in::has_dataset(file, "/entry/" + flags) ? entry_numbers<std::uint8_t>(file, flags)
                                                        : std::vector<std::uint8_t>();
    });
    verdict.add(Flaw::early_end);
    close_ledger(Node::root_of(file).open("entry/ledger"), totals, states.size(), "interrupted", verdict);
  }
  file.close(doing);
  return fmt::format("{} is recovered: {} of its {} rows are done", path.string(), totals.done,
                     states.size());
}

FolderRecovery::FolderRecovery(const fs::path& directory) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(note_prefix)) waiting_[entry.path()] = "";
    if (name.starts_with(DraftFile::prefix)) remove_if_abandoned(entry.path());
  }
  try_again();
}

void FolderRecovery::try_again() {
  if (waiting_.empty() || (tried_ != Clock::time_point() && seconds_since(tried_) < retry_s)) return;
  tried_ = Clock::now();
  for (auto& [note, said] : waiting_) {
    const std::string cause = recover_noted(note);
    if (std::exchange(said, cause) != cause && !cause.empty())
      log_at(may_pass(cause) ? Severity::warning : Severity::info, "{}", cause);
  }
  std::erase_if(waiting_, [](const auto& waiting) { return waiting.second.empty(); });
}

OpenFileMarker::OpenFileMarker(const fs::path& file, fs::path directory)
    : lock_(file, LOCK_SH), directory_(std::move(directory)) {
  if (!directory_.empty()) note_ = directory_ / (std::string(note_prefix) + random_name());
}

void OpenFileMarker::note(const fs::path& file) {
  file_ = file;
  try {
    if (!note_.empty()) write_file(note_, bytes_of(file.lexically_relative(directory_).native()));
  } catch (const std::exception&) {
    log_warning("{} cannot be noted as open, so after a crash it needs `scatter recover`",
                quoted_text(file.string()));
  }
}

void OpenFileMarker::keep_copy() const {
  if (std::error_code ignored; note_.empty() || !fs::exists(note_, ignored)) return;
  const DraftFile draft(copy_for(note_));
  // If there is no room for the copy, writing the file fails too, and says so.
  if (std::error_code error; fs::copy_file(file_, draft.path(), error)) draft.replace();
}

void OpenFileMarker::drop_copy() const {
  if (!note_.empty()) unlink(copy_for(note_).c_str());
}

OpenFileMarker::~OpenFileMarker() {
  drop_copy();
  if (!note_.empty()) unlink(note_.c_str());
}

}  // namespace scatterd
