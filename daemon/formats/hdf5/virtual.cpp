// Virtual datasets. HDF5 would unpack their frames on the host, and give fill values where a source file
// is absent; so their mappings are followed here.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/dataset.hpp"
#include "daemon/formats/open_stacks.hpp"

namespace scatterd::h5in {
namespace {

constexpr int depth_limit = 4;
constexpr std::size_t open_sources = 32;
constexpr std::string_view doing = "read a virtual dataset's mapping";

/// `count` blocks of `block` coordinates, `stride` apart.
struct Axis {
  std::uint64_t start = 0, stride = 1, count = 1, block = 1;

  std::uint64_t length() const { return count * block; }
  std::uint64_t coordinate(std::uint64_t place) const {
    return start + place / block * stride + place % block;
  }

  std::optional<std::uint64_t> place_of(std::uint64_t coordinate) const {
    const std::uint64_t from_start = coordinate - start;
    if (coordinate < start || from_start / stride >= count || from_start % stride >= block) return {};
    return from_start / stride * block + from_start % stride;
  }
};

using Selection = std::vector<Axis>;

Selection everything_in(const Sizes& sizes) {
  Selection selection;
  for (const std::uint64_t size : sizes) selection.push_back({.count = size});
  return selection;
}

/// Gives an empty selection if everything is selected, and nothing if the selection is irregular.
std::optional<Selection> selection_in(const h5::Handle& space) {
  if (H5Sget_select_type(space) == H5S_SEL_ALL) return Selection();
  std::array<hsize_t, H5S_MAX_RANK> start{}, stride{}, count{}, block{};
  if (H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), block.data()) < 0) return {};
  Selection selection;
  for (int i = 0; i < H5Sget_simple_extent_ndims(space); ++i) {
    const auto finite = [](hsize_t size) { return std::min<std::uint64_t>(size, max_stack_size); };
    const Axis axis{start.at(i), finite(std::max(stride.at(i), block.at(i))), finite(count.at(i)),
                    finite(block.at(i))};
    if (axis.length() == 0) return {};
    selection.push_back(axis);
  }
  return selection;
}

bool takes_whole_images(const Selection& selection, Shape shape) {
  return selection.size() >= 2 && selection[selection.size() - 2].length() == shape.rows &&
         selection.back().length() == shape.columns;
}

/// The index in a dataset of `sizes` of the selection's image number `place`; nothing if it lies outside.
std::optional<std::uint64_t> index_of(std::uint64_t place, const Selection& selection, const Sizes& sizes) {
  std::uint64_t index = 0;
  std::uint64_t step = 1;
  for (std::size_t axis = sizes.size() - 2; axis-- > 0; step *= sizes[axis]) {
    if (sizes[axis] == 0) return {};
    const std::uint64_t coordinate = selection[axis].coordinate(place % selection[axis].length());
    if (coordinate >= sizes[axis]) return {};
    place /= selection[axis].length();
    index += coordinate * step;
  }
  return place == 0 ? std::optional(index) : std::nullopt;
}

/// The number among the selection's images of the one at `corner`.
std::optional<std::uint64_t> place_of(const std::vector<hsize_t>& corner, const Selection& selection) {
  std::uint64_t place = 0;
  for (std::size_t axis = 0; axis + 2 < corner.size(); ++axis) {
    const std::optional<std::uint64_t> along = selection[axis].place_of(corner[axis]);
    if (!along) return {};
    place = place * selection[axis].length() + *along;
  }
  return place;
}

/// Looks in the folders of HDF5_VDS_PREFIX first, as HDF5 does.
std::filesystem::path source_file(const std::filesystem::path& referrer, const std::string& name) {
  const char* given = std::getenv("HDF5_VDS_PREFIX");
  std::istringstream folders(given != nullptr && name != "." ? given : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (constexpr std::string_view origin = "${ORIGIN}"; folder.starts_with(origin))
      folder.replace(0, origin.size(), std::filesystem::absolute(referrer).parent_path());
    std::filesystem::path file = std::filesystem::path(folder) / name;
    if (std::error_code ignored; std::filesystem::exists(file, ignored)) return file;
  }
  return resolved(referrer, name);
}

struct Mapping {
  std::filesystem::path file;
  std::string dataset;
  Selection target;
  std::optional<Selection> source;
  std::filesystem::path holder = file;  ///< Another file, if `dataset` is an external link.
  std::uint64_t first = 0;              ///< Its lowest coordinate on the first axis.
  std::uint64_t reach = 0;              ///< The highest such coordinate of this mapping and all before it.
};

class VirtualDataset : public Dataset {
 public:
  VirtualDataset(h5::Handle dataset, int depth) : Dataset(std::move(dataset)), depth_(depth) {
    if (depth > depth_limit) throw InputError("its virtual datasets nest deeper than {}", depth_limit);
    std::size_t count = 0;
    h5::check(H5Pget_virtual_count(creation_, &count), doing);
    for (std::size_t i = 0; i < count; ++i) add_mapping(i);
    if (!regular_) {
      log_warning(
          "{}: HDF5 itself must follow this virtual dataset's mappings, and gives fill values for an absent "
          "source",
          path_.string());
    }
    std::ranges::stable_sort(mappings_, {}, &Mapping::first);
    std::uint64_t reach = 0;
    for (Mapping& mapping : mappings_) mapping.reach = reach = std::max(reach, mapping.reach);
  }

  std::optional<StoredImage> image(std::uint64_t index) const override {
    if (!regular_) return read_on_host(index);
    const std::vector<hsize_t> corner = corner_of(index);
    std::size_t pieces = 0;
    std::optional<std::size_t> absent, unwritten;
    std::size_t at = std::ranges::upper_bound(mappings_, sizes().size() > 2 ? corner[0] : H5S_UNLIMITED, {},
                                              &Mapping::first) -
                     mappings_.begin();
    while (at-- > 0 && mappings_[at].reach >= corner[0]) {
      const Mapping& mapping = mappings_[at];
      const std::optional<std::uint64_t> place = place_of(corner, mapping.target);
      if (!place) continue;
      if (std::error_code ignored; !sources_.has(at) && !std::filesystem::exists(mapping.holder, ignored)) {
        absent = at;
        continue;
      }
      const auto source =
          std::static_pointer_cast<const Dataset>(sources_.get(at, [&] { return open(mapping); }));
      if (mapping.source && takes_whole_images(mapping.target, shape()) && source->shape() == shape()) {
        const Selection from = mapping.source->empty() ? everything_in(source->sizes()) : *mapping.source;
        if (from.size() == source->sizes().size() && takes_whole_images(from, shape())) {
          const std::optional<std::uint64_t> there = index_of(*place, from, source->sizes());
          return there ? source->image(*there) : std::nullopt;
        }
      }
      const Written part = written_part(mapping, *place, *source);
      if (part != Written::all) unwritten = at;
      if (part != Written::nothing) ++pieces;
    }
    if (pieces == 0) return std::nullopt;
    if (absent)
      throw InputError("a part of it lies in {}, which is absent", mappings_[*absent].holder.string());
    if (unwritten)
      throw InputError("a part of it was never written to {}", mappings_[*unwritten].holder.string());
    return read_on_host(index);
  }

  Written written(std::uint64_t index) const override {
    return image(index) ? Written::all : Written::nothing;
  }

  std::vector<std::filesystem::path> linked_files() const override {
    std::vector<std::filesystem::path> files{path_};
    for (const Mapping& mapping : mappings_) files.push_back(mapping.holder);
    return files;
  }

 private:
  /// Says how much a source holds of its piece of an image. That is known only if the piece lies in one of
  /// its own.
  static Written written_part(const Mapping& mapping, std::uint64_t place, const Dataset& source) {
    if (!mapping.source || source.sizes().size() <= 2) return Written::all;
    const Selection from = mapping.source->empty() ? everything_in(source.sizes()) : *mapping.source;
    const auto pixels = [](const Selection& of) { return of[of.size() - 2].length() * of.back().length(); };
    if (from.size() != source.sizes().size() || pixels(from) != pixels(mapping.target)) return Written::all;
    const std::optional<std::uint64_t> there = index_of(place, from, source.sizes());
    return there ? source.written(*there) : Written::nothing;
  }

  void add_mapping(std::size_t i) {
    const std::optional<Selection> target = selection_in({H5Pget_virtual_vspace(creation_, i), doing});
    if (!target || (!target->empty() && target->size() != sizes().size())) {
      regular_ = false;
      return;
    }
    const SourceName file_name = source_file_name(creation_, i),
                     dataset_name = source_dataset_name(creation_, i);
    Mapping mapping{source_file(path_, file_name.text), dataset_name.text,
                    target->empty() ? everything_in(sizes()) : *target,
                    selection_in({H5Pget_virtual_srcspace(creation_, i), doing})};
    if (file_name.is_pattern || dataset_name.is_pattern) regular_ = false;
    const Axis& axis = mapping.target[0];
    mapping.first = axis.start;
    mapping.reach = axis.coordinate(axis.length() - 1);
    if (mapping.file == path_) {
      const h5::Handle file(H5Iget_file_id(dataset_), doing);
      if (const auto beyond = external_file(file, mapping.dataset)) mapping.holder = *beyond;
    }
    mappings_.push_back(std::move(mapping));
  }

  std::unique_ptr<Dataset> open(const Mapping& mapping) const {
    const auto held = h5::lock();
    try {
      return open_images(open_file(mapping.file, locating_access()), mapping.dataset, depth_ + 1);
    } catch (const std::runtime_error& error) {
      if (depth_ > 0) throw;
      throw InputError("its source {}: {}", mapping.holder.string(), error.what());
    }
  }

  int depth_;
  bool regular_ = true;  ///< If false, HDF5 reads the images itself.
  std::vector<Mapping> mappings_;
  mutable OpenStacks sources_{open_sources};
};

}  // namespace

std::unique_ptr<Dataset> open_images(hid_t place, const std::string& path, int depth) {
  const auto held = h5::lock();
  h5::Handle dataset = open_dataset(place, path);
  if (H5Pget_layout(h5::Handle(H5Dget_create_plist(dataset), "read a dataset's layout")) == H5D_VIRTUAL) {
    return std::make_unique<VirtualDataset>(std::move(dataset), depth);
  }
  return std::make_unique<Dataset>(std::move(dataset));
}

}  // namespace scatterd::h5in
