#include "tools/scatter/files/file_series.hpp"

#include <sys/stat.h>

#include <set>

#include "daemon/base/log.hpp"
#include "daemon/base/parallel.hpp"
#include "tools/scatter/files/event_stack.hpp"

namespace scatterd {
namespace {

/// Numbers further apart than this are dates or the like, not a count of frames.
constexpr std::uint64_t longest_sequence_gap = 1'000'000;

/// Returns the device and inode, which are the same for every path to one file.
std::optional<std::pair<dev_t, ino_t>> identity_of(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

void FileFrame::fail(std::string_view reason) {
  frame.error = fmt::format("cannot read {}: {}", frame.source, reason);
  data = {};
}

FileSeries::FileSeries(const std::vector<std::string>& arguments, const FileSeriesOptions& options)
    : channel_(options.channel), values_(options.values) {
  for (ListedFile& listed : list_files(arguments))
    files_.push_back({std::move(listed.location), listed.named});
  if (files_.empty()) throw InputError("no files were given");
  parallel_for(files_.size(), [&](std::size_t index) { examine(files_[index]); });
  const auto unreadable = [](const SeriesFile& file) { return !file.error.empty(); };
  if (std::ranges::all_of(files_, unreadable)) {
    throw InputError("cannot read {}: {}", files_[0].location, files_[0].error);
  }
  drop_other_files(options.left_out);

  const bool numbered = !options.consecutive && follow_numbers();
  std::uint64_t count = 0;
  for (SeriesFile& file : files_) {
    file.first = count;
    if (!numbered) file.first_id = count;
    count += file.rows;
  }
  if (count == 0 || std::ranges::all_of(files_, unreadable))
    throw InputError("the files hold no readable frame");
  if (!numbered && !options.consecutive && files_.size() > 1) {
    log_info("the {} files are not one numbered sequence of equal parts, so ids count up in order",
             files_.size());
  }
}

std::unique_ptr<Stack> FileSeries::open(const SeriesFile& file) const {
  return file.is_events ? open_event_stack(file.location, values_) : open_stack(file.location, channel_);
}

void FileSeries::examine(SeriesFile& file) const {
  try {
    // A result file that only lies in a folder of frames is not one of them.
    file.is_events =
        (file.named || file_of(file.location) != file.location) && names_stored_events(file.location);
    const std::unique_ptr<Stack> stack = open(file);
    file.rows = file.images = stack->size();
    file.count_known = !stack->breaks_off();
    file.linked = stack->linked_files();
    for (const std::filesystem::path& path : std::set(file.linked.begin(), file.linked.end())) {
      if (!identity_of(path))
        log_warning("{} has frames in {}, which is absent", file.location, path.string());
    }
    if (!file.linked.empty()) {
      const auto own = identity_of(file_of(file.location));
      std::erase_if(file.linked, [&](const std::filesystem::path& path) { return identity_of(path) == own; });
    }
  } catch (const NoImagesError& error) {
    file.error = error.what();
    file.without_images = true;
  } catch (const std::runtime_error& error) {
    file.error = error.what();
  }
}

/// Drops the data files of a master file, which already yields their frames, and files that hold no frames.
void FileSeries::drop_other_files(const std::vector<std::filesystem::path>& left_out) {
  std::set<std::pair<dev_t, ino_t>> linked;
  std::set<std::pair<dev_t, ino_t>> others;
  for (const SeriesFile& file : files_) {
    for (const std::filesystem::path& path : file.linked) {
      if (const auto identity = identity_of(path)) linked.insert(*identity);
    }
  }
  for (const std::filesystem::path& path : left_out) {
    if (const auto identity = identity_of(path)) others.insert(*identity);
  }
  std::erase_if(files_, [&](const SeriesFile& file) {
    if (!file.named && file.without_images) {
      log_warning("{} is left out: {}", file.location, file.error);
      return true;
    }
    const auto identity =
        linked.empty() && others.empty() ? std::nullopt : identity_of(file_of(file.location));
    return identity && (linked.contains(*identity) || (!file.named && others.contains(*identity)));
  });
}

bool FileSeries::follow_numbers() {
  std::vector<std::string> locations;
  std::uint64_t stride = 1;
  for (const SeriesFile& file : files_) {
    locations.push_back(file.location);
    if (file.count_known) stride = std::max(stride, file.images);
  }
  const auto fits = [&](const SeriesFile& file) {
    return file.count_known ? file.images == stride || &file == &files_.back() : file.images <= stride + 1;
  };
  const std::optional<std::vector<std::uint64_t>> numbers = sequence_numbers(locations);
  if (!numbers || !std::ranges::all_of(files_, fits)) return false;
  const auto far_apart = [&](std::uint64_t a, std::uint64_t b) {
    return b - a - 1 > longest_sequence_gap / stride;
  };
  if (std::ranges::adjacent_find(*numbers, far_apart) != numbers->end()) return false;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    files_[i].first_id = ((*numbers)[i] - numbers->front()) * stride;
    if (!files_[i].count_known) files_[i].rows = stride;
  }
  if (const std::uint64_t absent = numbers->back() - numbers->front() + 1 - files_.size();
      absent > files_.size()) {
    log_warning(
        "the numbers of the {} files leave {} out, whose rows are missing; if they are not frame numbers, "
        "give --consecutive",
        files_.size(), absent);
  }
  return true;
}

std::optional<FileFrame> FileSeries::frame(std::uint64_t index) const {
  const auto file = std::ranges::upper_bound(files_, index, {}, &SeriesFile::first) - 1;
  const std::uint64_t within = index - file->first;
  FileFrame result;
  result.frame.id = file->first_id + within;
  result.frame.source = file->rows == 1 ? file->location : fmt::format("{}[{}]", file->location, within);
  try {
    if (!file->error.empty()) throw InputError("{}", file->error);
    const auto open_it = [&] { return open(*file); };
    const std::shared_ptr<const Stack> stack =
        file->rows == 1 ? open_it() : open_.get(file - files_.begin(), open_it);
    if (stack->size() < file->images) throw InputError("it has lost images since it was first opened");
    const std::optional<StoredImage> stored = stack->image(std::min(within, file->images - 1));
    if (!stored) return std::nullopt;
    stack->add_values(std::min(within, file->images - 1), result.frame);
    StoredFrame encoded = frame_of(*stored);
    result.frame.format = encoded.format;
    result.data = std::move(encoded.data);
  } catch (const std::runtime_error& error) {
    result.fail(error.what());
  }
  return result;
}

bool FileSeries::reads(const std::filesystem::path& path) const {
  const auto identity = identity_of(path);
  const auto is_it = [&](const std::filesystem::path& other) { return identity_of(other) == identity; };
  return identity && std::ranges::any_of(files_, [&](const SeriesFile& file) {
           return is_it(file_of(file.location)) || std::ranges::any_of(file.linked, is_it);
         });
}

std::vector<std::string> FileSeries::event_files() const {
  std::vector<std::string> locations;
  for (const SeriesFile& file : files_) {
    if (file.is_events && file.error.empty()) locations.push_back(file.location);
  }
  return locations;
}

StartMessage FileSeries::start_message(const std::string& series) const {
  const SeriesFile& file =
      *std::ranges::find_if(files_, [](const SeriesFile& each) { return each.error.empty(); });
  StartMessage start{.series = series.empty() ? series_name_for(file_of(file.location)) : series,
                     .frames = length()};
  try {
    start.detector = open(file)->detector();
  } catch (const std::runtime_error& error) {
    throw InputError("cannot read {}: {}", file.location, error.what());
  }
  return start;
}

}  // namespace scatterd
