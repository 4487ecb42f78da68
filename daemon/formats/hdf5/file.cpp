// Finds the images of an HDF5 file: the named dataset, the only stack, or an Eiger master's data files.
#include <fmt/format.h>

#include <algorithm>

#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/dataset.hpp"
#include "daemon/formats/hdf5/default_dataset.hpp"
#include "daemon/formats/hdf5/detector.hpp"
#include "daemon/formats/open_stacks.hpp"
#include "proto/text.hpp"

namespace scatterd::h5in {
namespace {

constexpr const char* usual_dataset = "/entry/data/data";

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// The paths of data_000001 and so on, in a group.
std::vector<std::string> numbered_links(hid_t file, const std::string& group) {
  std::vector<std::string> links;
  for (const std::string& name : names_in(file, group)) {
    if (name.starts_with("data_") && is_number(name.substr(5)))
      links.push_back(fmt::format("{}/{}", group, name));
  }
  std::ranges::stable_sort(links, {}, &std::string::size);
  return links;
}

/// A dataset that holds some or all of the images: usually one data file of an Eiger master.
struct DataFile {
  std::string path;
  std::optional<std::uint64_t> size;  ///< Unknown if it cannot be opened.
  std::string error;                  ///< Empty for a data file that is simply absent.
  std::uint64_t first = 0;
};

class Hdf5File : public Stack {
 public:
  Hdf5File(const std::filesystem::path& path, const std::string& dataset, const std::string& channel)
      : file_(open_file(path, locating_access())) {
    std::vector<std::string> links;
    if (dataset.empty() && !has_dataset(file_, usual_dataset)) {
      links = numbered_links(file_, "/entry/data");
      if (links.empty()) links = numbered_links(file_, "/entry");
    }
    if (links.empty()) {
      take_dataset(dataset.empty() ? default_dataset() : dataset, channel);
    } else {
      for (const std::string& link : links) add_data_file(link);
      assign_rows();
    }
  }

  std::uint64_t size() const override { return size_; }

  std::optional<StoredImage> image(std::uint64_t index) const override {
    const auto data_file = std::ranges::upper_bound(data_files_, index, {}, &DataFile::first) - 1;
    if (!data_file->error.empty()) throw InputError("{}", data_file->error);
    if (!data_file->size) return std::nullopt;
    const auto open = [&] { return open_images(file_, data_file->path); };
    return open_.get(data_file - data_files_.begin(), open)
        ->image((index - data_file->first) * channels_ + channel_);
  }

  bool is_hdf5() const override { return true; }

  std::optional<DetectorInfo> detector() const override {
    const auto held = h5::lock();
    std::optional<DetectorInfo> info = read_detector(file_, channel_name_);
    if (info && !info->shape) info->shape = shape_;
    return info;
  }

  std::vector<std::filesystem::path> linked_files() const override { return linked_; }

 private:
  std::string default_dataset() const {
    const bool usual = has_dataset(file_, usual_dataset) || external_file(file_, usual_dataset);
    return usual ? usual_dataset : only_dataset(file_);
  }

  void take_dataset(const std::string& path, const std::string& channel) {
    const std::unique_ptr<Dataset> images = open_images(file_, path);
    if (images->sizes().size() == 4) choose_channel(path, images->sizes()[1], channel);
    size_ = images->size() / channels_;
    shape_ = images->shape();
    linked_ = images->linked_files();
    data_files_.push_back({path, size_});
  }

  /// Without names for its second axis, a 4-D dataset is a scan over a grid, unless a channel is asked for.
  void choose_channel(const std::string& path, std::uint64_t count, const std::string& wanted) {
    const std::vector<std::string> names = texts_at(file_, path.substr(0, path.rfind('/') + 1) + "channel");
    if (count == 0 || (names.empty() && wanted.empty())) {
      if (count > 1)
        log_info("{} has no channel names, so its two first axes both count frames", quoted_text(path));
      return;
    }
    channels_ = count;
    const auto named = std::ranges::find(names, lowercase(wanted), lowercase);
    channel_ = wanted.empty()         ? 0
               : named != names.end() ? named - names.begin()
               : is_number(wanted)    ? whole_number(wanted, "the channel")
                                      : count;
    if (channel_ >= count) {
      throw InputError("it has no channel {}, only the numbers 0 to {}{}{}", quoted_text(wanted), count - 1,
                       names.empty() ? "" : ", which are ", fmt::join(names, ", "));
    }
    if (channel_ < names.size()) channel_name_ = names[channel_];
  }

  void add_data_file(const std::string& link) {
    DataFile& data_file = data_files_.emplace_back(DataFile{link});
    const std::optional<std::filesystem::path> target = external_file(file_, link);
    if (std::error_code ignored; target && !std::filesystem::exists(*target, ignored)) return;
    if (target) linked_.push_back(*target);
    try {
      const std::unique_ptr<Dataset> images = open_images(file_, link);
      data_file.size = images->size();
      shape_ = images->shape();
    } catch (const std::runtime_error& error) {
      data_file.error = fmt::format("its data file {}: {}", target.value_or(link).string(), error.what());
    }
  }

  /// A data file that is absent or unreadable keeps its rows, so that the later ones do not shift. Every
  /// data file but the last holds the same number.
  void assign_rows() {
    const std::uint64_t announced = std::min(announced_images(file_).value_or(0), max_stack_size);
    std::uint64_t usual = 0;
    for (const DataFile& data_file : std::span(data_files_).first(data_files_.size() - 1)) {
      usual = std::max(usual, data_file.size.value_or(0));
    }
    const std::optional<std::uint64_t> last = data_files_.back().size;
    if (usual == 0 && !last) {
      const auto failed = std::ranges::find_if(
          data_files_, [](const DataFile& data_file) { return !data_file.error.empty(); });
      if (failed != data_files_.end()) throw InputError("{}", failed->error);
      throw InputError("none of its {} data files is there, such as {}", data_files_.size(),
                       external_file(file_, data_files_[0].path).value_or("").string());
    }
    if (usual == 0 && last && data_files_.size() > 1) {
      usual = std::max(*last, (announced - std::min(announced, *last)) / (data_files_.size() - 1));
    }
    for (DataFile& data_file : data_files_) {
      data_file.first = size_;
      size_ += data_file.size.value_or(usual);
    }
    if (!last && announced > data_files_.back().first) size_ = std::min(size_, announced);
  }

  h5::Handle file_;
  std::vector<DataFile> data_files_;
  std::uint64_t size_ = 0;
  std::optional<Shape> shape_;
  std::uint64_t channels_ = 1, channel_ = 0;
  std::string channel_name_;
  std::vector<std::filesystem::path> linked_;
  mutable OpenStacks open_{4};
};

}  // namespace
}  // namespace scatterd::h5in

namespace scatterd {

std::unique_ptr<Stack> open_hdf5(const std::filesystem::path& file, const std::string& dataset,
                                 const std::string& channel) {
  const auto held = h5::lock();
  return std::make_unique<h5in::Hdf5File>(file, dataset, channel);
}

}  // namespace scatterd
