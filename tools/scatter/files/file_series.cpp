#include "tools/scatter/files/file_series.hpp"

#include <sys/stat.h>

#include <set>

#include "daemon/base/log.hpp"
#include "daemon/base/parallel.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/outputs/nexus/layout.hpp"
#include "daemon/pipeline/format_vote.hpp"
#include "tools/scatter/files/event_stack.hpp"
#include "tools/scatter/files/joint_detector.hpp"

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
    : channel_(options.channel), values_(options.values, options.value_sources) {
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
  for (const SeriesFile& file : files_) {
    if (file.is_result && file.error.empty()) values_.add_those_of(file_of(file.location));
  }
  // A value that the first frame lacks is most likely misspelt.
  if (!options.value_sources.empty()) read_frame(0, true);
}

std::unique_ptr<Stack> FileSeries::open(const SeriesFile& file) const {
  return file.is_events ? open_event_stack(file.location) : open_stack(file.location, channel_);
}

void FileSeries::examine(SeriesFile& file) const {
  try {
    // A result file that only lies in a folder of frames is not one of them.
    file.is_events =
        (file.named || file_of(file.location) != file.location) && names_stored_events(file.location);
    const std::unique_ptr<Stack> stack = open(file);
    file.rows = file.images = stack->size();
    file.is_hdf5 = stack->is_hdf5();
    if (file.is_hdf5) {
      const auto held = h5::lock();
      file.is_result = is_result(h5in::open_file(file_of(file.location)));
    }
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
  return read_frame(index, false);
}

std::optional<FileFrame> FileSeries::usual_frame() const {
  constexpr std::uint64_t most_tried = 8;
  std::vector<FileFrame> seen;
  for (std::uint64_t index = 0; index < std::min(size(), most_tried); ++index) {
    std::optional<FileFrame> found = frame(index);
    if (!found || !found->frame.error.empty()) continue;
    const auto is_alike = [&](const FileFrame& other) {
      return are_alike(other.frame.format, found->frame.format);
    };
    if (std::ranges::any_of(seen, is_alike)) return found;
    seen.push_back(std::move(*found));
  }
  return seen.empty() ? std::nullopt : std::optional(seen.front());
}

std::optional<FileFrame> FileSeries::read_frame(std::uint64_t index, bool needs_values) const {
  const auto file = std::ranges::upper_bound(files_, index, {}, &SeriesFile::first) - 1;
  const std::uint64_t within = index - file->first;
  FileFrame result;
  result.frame.id = file->first_id + within;
  result.frame.source = file->rows == 1 ? file->location : fmt::format("{}[{}]", file->location, within);
  const std::uint64_t image = std::min(within, file->images - 1);
  std::shared_ptr<const Stack> stack;
  try {
    if (!file->error.empty()) throw InputError("{}", file->error);
    const auto open_it = [&] { return open(*file); };
    stack = file->rows == 1 ? open_it() : open_.get(file - files_.begin(), open_it);
    if (stack->size() < file->images) throw InputError("it has lost images since it was first opened");
    const std::optional<StoredImage> stored = stack->image(image);
    if (!stored) return std::nullopt;
    StoredFrame encoded = frame_of(*stored);
    result.frame.format = encoded.format;
    result.data = std::move(encoded.data);
  } catch (const std::runtime_error& error) {
    result.fail(error.what());
    return result;
  }
  values_.fill(result.frame, {*stack, file->location, image, file->is_result}, length(), needs_values);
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
  StartMessage start{.series = series, .frames = length()};
  for (const SeriesFile& file : files_) {
    if (!file.error.empty()) continue;
    if (start.series.empty()) start.series = series_name_for(file_of(file.location));
    try {
      if (const auto detector = file.is_hdf5 ? open(file)->detector() : std::nullopt)
        add_detector(start.detector, *detector, file.location);
      if (!file.is_result) continue;
      const auto held = h5::lock();
      const h5::Handle result = open_result(file_of(file.location));
      if (start.meta == "null") start.meta = entry_text(result, "meta");
      if (!file.is_events && h5in::has_dataset(result, "/entry/process/checksums/detector_mask"))
        log_warning(
            "{} was reduced with the detector's own mask, which it does not hold; name that as "
            "corrections.mask",
            quoted_text(file.location));
    } catch (const std::runtime_error& error) {
      throw InputError("cannot read {}: {}", file.location, error.what());
    }
  }
  return start;
}

}  // namespace scatterd
