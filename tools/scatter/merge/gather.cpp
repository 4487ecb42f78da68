#include "tools/scatter/merge/gather.hpp"

#include <algorithm>
#include <numeric>

#include "daemon/base/numbers.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "scatterd/messages.hpp"
#include "tools/scatter/progress.hpp"

namespace scatterd {
namespace {

using Extents = std::vector<hsize_t>;

constexpr std::string_view doing = "merge the files";
/// With more runs, a virtual dataset is slow to make and to open, and its reader may run out of descriptors.
constexpr std::size_t most_virtual_runs = 500;
constexpr std::size_t chunk_bytes = 128 << 10, block_bytes = 8 * mebibyte;

/// Doubles each `%`, which HDF5 would take for a pattern in the name of a virtual dataset's source.
std::string without_patterns(std::string_view name) {
  std::string escaped;
  for (const char letter : name) escaped.append(letter == '%' ? 2 : 1, letter);
  return escaped;
}

Extents joined(Extents first, std::span<const hsize_t> rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

class RowGatherer {
 public:
  RowGatherer(const std::string& path, const PartFile& model, const RowLayout& arrangement)
      : path_(path), grid_(arrangement.grid), runs_(arrangement.runs) {
    for (const PlacedRows& run : runs_) {
      if (!sources_.contains(run.part) && h5in::has_dataset(run.part->file, path))
        sources_[run.part] = {h5in::open_dataset(run.part->file, path), run.part->sizes(path)};
    }
    std::erase_if(runs_,
                  [&](const PlacedRows& run) { return run.rows == 0 || !sources_.contains(run.part); });
    const h5::Handle dataset = h5in::open_dataset(model.file, path);
    type_ = {H5Dget_type(dataset), doing};
    model_creation_ = {H5Dget_create_plist(dataset), doing};
    row_shape_ = model.sizes(path);
    row_shape_.erase(row_shape_.begin());
    for (const auto& [part, source] : sources_) widen_text(source.dataset);
  }

  Node make(const Node& group, const std::string& name) {
    if (runs_.size() <= most_virtual_runs) return make_virtual(group, name);
    const bool by_chunks =
        std::ranges::all_of(sources_, [&](const auto& source) { return has_row_chunks(source.second); });
    const hsize_t chunk_rows =
        by_chunks ? 1 : std::clamp<hsize_t>(chunk_bytes / row_bytes(), 1, grid_.back());
    const h5::Handle creation = by_chunks ? h5::Handle(H5Pcopy(model_creation_), doing) : with_fill_value();
    const Extents chunk =
        joined(grid_.size() == 1 ? Extents{chunk_rows} : Extents{1, chunk_rows}, row_shape_);
    h5::check(H5Pset_chunk(creation, static_cast<int>(chunk.size()), chunk.data()), doing);
    Node made = group.dataset(name, type_, space_of(joined(grid_, row_shape_)), creation);
    by_chunks ? copy_chunks(made) : copy_blocks(made);
    return made;
  }

 private:
  struct PartDataset {
    h5::Handle dataset;
    Extents sizes;
  };

  void widen_text(hid_t dataset) {
    h5::Handle type(H5Dget_type(dataset), doing);
    if (H5Tget_class(type) == H5T_STRING && H5Tget_size(type) > H5Tget_size(type_)) type_ = std::move(type);
  }

  std::size_t row_bytes() const {
    return std::reduce(row_shape_.begin(), row_shape_.end(), hsize_t{H5Tget_size(type_)}, std::multiplies());
  }

  h5::Handle with_fill_value() const {
    h5::Handle creation(H5Pcreate(H5P_DATASET_CREATE), doing);
    if (H5Tget_class(type_) == H5T_FLOAT)
      h5::check(H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &no_value), doing);
    return creation;
  }

  Extents corner_of(hsize_t row) const {
    return joined(grid_.size() == 1 ? Extents{row} : Extents{row / grid_[1], row % grid_[1]},
                  Extents(row_shape_.size()));
  }

  h5::Handle target_rows(hsize_t first, hsize_t rows) const {
    h5::Handle space = space_of(joined(grid_, row_shape_));
    const Extents block = joined(grid_.size() == 1 ? Extents{rows} : Extents{1, rows}, row_shape_);
    h5::check(
        H5Sselect_hyperslab(space, H5S_SELECT_SET, corner_of(first).data(), nullptr, block.data(), nullptr),
        doing);
    return space;
  }

  Node make_virtual(const Node& group, const std::string& name) const {
    const h5::Handle creation = with_fill_value();
    for (const PlacedRows& run : runs_) {
      h5::check(H5Pset_virtual(creation, target_rows(run.to, run.rows),
                               without_patterns(run.part->link).c_str(), without_patterns(path_).c_str(),
                               rows_of(sources_.at(run.part).sizes, run.from, run.rows)),
                doing);
    }
    return group.dataset(name, type_, space_of(joined(grid_, row_shape_)), creation);
  }

  /// Stored frames have a chunk for each row. These are copied undecoded, since their filter may be absent.
  bool has_row_chunks(const PartDataset& source) const {
    const h5::Handle creation(H5Dget_create_plist(source.dataset), doing);
    hsize_t rows = 0;
    return !row_shape_.empty() && H5Pget_layout(creation) == H5D_CHUNKED &&
           H5Pget_chunk(creation, 1, &rows) > 0 && rows == 1 && H5Pequal(creation, model_creation_) > 0;
  }

  void copy_chunks(const Node& target) const {
    std::vector<std::uint8_t> chunk;
    for (const PlacedRows& run : runs_) {
      const hid_t source = sources_.at(run.part).dataset;
      for (hsize_t row = 0; row < run.rows; ++row) {
        const Extents corner = joined({run.from + row}, Extents(row_shape_.size()));
        hsize_t bytes = 0;
        std::uint32_t skipped = 0;
        if (H5Dget_chunk_storage_size(source, corner.data(), &bytes) < 0 || bytes == 0)
          continue;  // The chunk was never written.
        chunk.resize(bytes);
        h5::check(h5::read_chunk(source, corner.data(), skipped, chunk.data(), chunk.size()), doing);
        h5::check(H5Dwrite_chunk(target.id(), H5P_DEFAULT, skipped, corner_of(run.to + row).data(), bytes,
                                 chunk.data()),
                  doing);
      }
    }
  }

  /// Each part that has rows in a block is read once for it, however short its runs are.
  void copy_blocks(const Node& target) {
    const std::size_t bytes = row_bytes();
    std::vector<std::uint8_t> block, own;
    ProgressLine progress;
    for (std::span<PlacedRows> left(runs_); !left.empty();) {
      progress.show_share("copying a dataset", runs_.size() - left.size(), runs_.size());
      const hsize_t first = left[0].to, line_end = round_up(first + 1, grid_.back());
      const hsize_t end = std::min(line_end, first + std::max<hsize_t>(1, block_bytes / bytes));
      std::map<const PartFile*, std::vector<PlacedRows>> within;
      while (!left.empty() && left[0].to < end) {
        PlacedRows& run = left[0];
        const hsize_t rows = std::min(run.rows, end - run.to);
        within[run.part].push_back({run.part, run.from, run.to, rows});
        run = {run.part, run.from + rows, run.to + rows, run.rows - rows};
        if (run.rows == 0) left = left.subspan(1);
      }
      block.resize((end - first) * bytes);
      // Reading the unwritten rows sets the block to the fill value.
      read(target.id(), target_rows(first, end - first), end - first, block);
      for (const auto& [part, runs] : within) {
        const hsize_t from = runs.front().from, rows = runs.back().from + runs.back().rows - from;
        own.resize(rows * bytes);
        read(sources_.at(part).dataset, rows_of(sources_.at(part).sizes, from, rows), rows, own);
        for (const PlacedRows& run : runs)
          std::copy_n(&own[(run.from - from) * bytes], run.rows * bytes, &block[(run.to - first) * bytes]);
      }
      h5::check(H5Dwrite(target.id(), type_, memory_for(end - first), target_rows(first, end - first),
                         H5P_DEFAULT, block.data()),
                doing);
    }
  }

  h5::Handle memory_for(hsize_t rows) const { return space_of(joined({rows}, row_shape_)); }

  void read(hid_t dataset, hid_t selection, hsize_t rows, std::vector<std::uint8_t>& to) const {
    h5::check(H5Dread(dataset, type_, memory_for(rows), selection, H5P_DEFAULT, to.data()), "read " + path_);
  }

  std::string path_;
  Extents grid_, row_shape_;
  std::vector<PlacedRows> runs_;
  std::map<const PartFile*, PartDataset> sources_;
  h5::Handle type_, model_creation_;
};

}  // namespace

Node gather_rows(const Node& group, const std::string& name, const std::string& path, const PartFile& model,
                 const RowLayout& arrangement) {
  return RowGatherer(path, model, arrangement).make(group, name);
}

}  // namespace scatterd
