#include "tools/scatter/replay/watch.hpp"

#include <sys/stat.h>

#include <thread>

#include "daemon/base/hash.hpp"
#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

/// A CBF without its closing boundary may have been sized first and filled later, so it must stay
/// unchanged for this long.
constexpr double wait_without_ending_s = 2;

/// Checking every sent file in every scan would overload a file server.
constexpr std::size_t rechecks_per_scan = 256;

/// A number further than this beyond a series' last starts another series.
constexpr std::uint64_t longest_jump = 1'000'000;

/// This is half of what a daemon takes by default, since it keeps a series for a while after its end.
constexpr std::size_t most_open_series = 32;

/// A file without a number is a series of its own.
std::string key_of(const NumberedName& name) {
  return fmt::format("{}{}{}", name.prefix, name.number ? "/" : "", name.extensions);
}

}  // namespace

Watcher::Watcher(WatchOptions options, Sender& sender, Progress& progress)
    : options_(std::move(options)), sender_(sender), progress_(progress) {
  if (!(options_.poll_s >= 0.001 && options_.poll_s <= 60))
    throw InputError("--poll must be from 0.001 to 60 s");
  if (!(options_.idle_s >= options_.poll_s)) throw InputError("--idle must not be shorter than --poll");
  try {
    list();
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot watch {}: {}", options_.folder.string(), error.code().message());
  }
  if (!options_.new_only) return;
  for (auto& [name, file] : files_) {
    note_change(name, file);
    file.pending = false;
  }
}

void Watcher::run() {
  log_info("watching {}", options_.folder.string());
  for (bool last = false; !last;) {
    const bool stopping = interrupted();
    scan(false);
    std::this_thread::sleep_for(duration_of(options_.poll_s));
    last = stopping;
  }
  scan(true);
}

std::optional<Watcher::FileVersion> Watcher::version_of(const std::string& name) const {
  struct stat status {};
  if (stat((options_.folder / name).c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileVersion{
      static_cast<std::uint64_t>(status.st_size),
      static_cast<double>(status.st_mtim.tv_sec) + 1e-9 * static_cast<double>(status.st_mtim.tv_nsec)};
}

void Watcher::list() {
  ++scans_;
  for (const fs::directory_entry& entry : fs::directory_iterator(options_.folder)) {
    const std::string name = entry.path().filename();
    if (const auto known = files_.find(name); known != files_.end()) {
      known->second.listed_in = scans_;
    } else if (is_image_name(name) && !is_hdf5_name(name)) {
      files_[name].listed_in = scans_;
    }
  }
  // One listing can miss a file while the folder changes.
  std::erase_if(files_, [&](const auto& entry) { return entry.second.listed_in + 1 < scans_; });
}

/// Returns whether the file differs from when it was last seen, or cannot be seen.
bool Watcher::note_change(const std::string& name, WatchedFile& file) {
  const std::optional<FileVersion> version = version_of(name);
  if (!version || *version == file.version) return !version && file.pending;
  if (!file.pending) file.only_grew = version->size > file.version.size;
  file.version = *version;
  file.since = Clock::now();
  file.pending = true;
  return true;
}

/// A measurement that is repeated under its old name overwrites its files.
void Watcher::find_rewrites() {
  bool found = false;
  auto next = files_.upper_bound(rechecked_);
  for (std::size_t n = std::min(rechecks_per_scan, files_.size()); n > 0; --n, ++next) {
    if (next == files_.end()) next = files_.begin();
    rechecked_ = next->first;
    found = (!next->second.pending && note_change(next->first, next->second)) || found;
  }
  if (!found) return;
  for (auto& [name, file] : files_) {
    if (!file.pending) note_change(name, file);
  }
}

std::optional<FileFrame> Watcher::read_if_complete(const std::string& name, const WatchedFile& file,
                                                   bool last) const {
  const double unchanged_s = seconds_since(file.since);
  FileFrame result;
  result.frame.source = options_.folder / name;
  result.frame.time = file.version.modified;
  try {
    const std::unique_ptr<Stack> stack = open_stack(result.frame.source);
    if (!stack->has_ending() && unchanged_s < wait_without_ending_s && !last) return std::nullopt;
    const std::optional<StoredImage> stored =
        stack->size() > 0 ? stack->image(stack->size() - 1) : std::nullopt;
    if (!stored || stack->size() > 1)
      throw InputError("it holds {} images, but --watch takes one a file", stack->size());
    const StoredFrame encoded = frame_of(*stored);
    result.frame.format = encoded.format;
    result.data = encoded.data;
    load_for(sender_.protocol(), result);
  } catch (const std::runtime_error& error) {
    result.fail(error.what());
  }
  if (version_of(name) != file.version) return std::nullopt;
  if (!result.frame.error.empty() && unchanged_s < options_.idle_s && !last) return std::nullopt;
  return result;
}

/// `lowest` has the lowest number among the unsent files of each series.
Watcher::WatchedSeries& Watcher::series_for(const std::string& name,
                                            const std::map<std::string, std::uint64_t>& lowest) {
  const NumberedName parts = split_name(name);
  const std::uint64_t number = parts.number.value_or(0);
  const std::string key = key_of(parts);
  if (const auto found = open_.find(key); found != open_.end()) {
    WatchedSeries& series = found->second;
    const std::uint64_t id = number - series.first;
    if (number >= series.first && id < series.sent.size() + longest_jump &&
        (id >= series.sent.size() || !series.sent[id])) {
      return series;
    }
    end(series);
    open_.erase(found);
  }
  if (open_.size() == most_open_series) {
    const auto idlest =
        std::ranges::min_element(open_, {}, [](const auto& entry) { return entry.second.active; });
    end(idlest->second);
    open_.erase(idlest);
  }
  WatchedSeries series{series_name_for(options_.folder / name),
                       number - lowest.at(key) < longest_jump ? lowest.at(key) : number};
  const auto is_taken = [&] {
    return std::ranges::any_of(open_, [&](const auto& entry) { return entry.second.name == series.name; });
  };
  while (is_taken()) series.name += parts.extensions;
  log_info("the series {} starts; its frame 0 is the file numbered {}", quoted_text(series.name),
           series.first);
  sender_.send(StartMessage{.series = series.name});
  return open_[key] = std::move(series);
}

void Watcher::end(const WatchedSeries& series) {
  sender_.send(EndMessage{series.name, series.sent.size()});
  log_info("the series {} ends with {} rows, of which {} have no file", quoted_text(series.name),
           series.sent.size(), std::count(series.sent.begin(), series.sent.end(), false));
}

void Watcher::scan(bool last) {
  // Sending may wait for the daemon, and files may come meanwhile. So a series is idle only up to this time.
  const Clock::time_point listed = Clock::now();
  try {
    list();
  } catch (const fs::filesystem_error& error) {
    log_warning("cannot list {}: {}", options_.folder.string(), error.code().message());
  }
  std::vector<std::string> unchanged;
  std::map<std::string, std::uint64_t> lowest;
  for (auto& [name, file] : files_) {
    if (!file.pending) continue;
    if (!note_change(name, file)) unchanged.push_back(name);
    const NumberedName parts = split_name(name);
    std::uint64_t& number = lowest.try_emplace(key_of(parts), parts.number.value_or(0)).first->second;
    number = std::min(number, parts.number.value_or(0));
  }
  std::ranges::sort(unchanged, naturally_before);
  for (const std::string& name : unchanged) {
    WatchedFile& file = files_.at(name);
    std::optional<FileFrame> frame = read_if_complete(name, file, last);
    if (!frame) continue;
    file.pending = false;
    const std::uint64_t checksum = Hash().add(frame->frame.data).value();
    if (std::exchange(file.checksum, checksum) == checksum && file.only_grew)
      continue;  // Only padding was added after it was sent.
    WatchedSeries& series = series_for(name, lowest);
    frame->frame.id = split_name(name).number.value_or(0) - series.first;
    series.sent.resize(std::max<std::size_t>(series.sent.size(), frame->frame.id + 1));
    series.sent[frame->frame.id] = true;
    send_loaded(sender_, series.name, {&*frame, 1}, progress_);
    series.active = Clock::now();
  }
  find_rewrites();
  std::erase_if(open_, [&](const auto& entry) {
    const auto& [key, series] = entry;
    if (!last && (lowest.contains(key) || listed - series.active < duration_of(options_.idle_s)))
      return false;
    end(series);
    return true;
  });
}

}  // namespace scatterd
