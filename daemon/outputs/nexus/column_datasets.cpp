#include "daemon/outputs/nexus/column_datasets.hpp"

#include <algorithm>

namespace scatterd {
namespace {

constexpr std::size_t long_chunk_items = 65536;

hid_t hdf5_type_of(ColumnType type) {
  const std::array types{hdf5_type<std::uint8_t>(), hdf5_type<std::uint32_t>(), hdf5_type<std::uint64_t>(),
                         hdf5_type<float>(), hdf5_type<double>()};
  return types.at(static_cast<std::size_t>(type));
}

/// Makes a group whose attributes tell readers which of its datasets are columns.
Node make_collection(const Node& entry, const std::string& path, const ColumnGroup& group) {
  Node node = entry.group(path, "NXcollection");
  std::vector<std::string> fixed, ragged;
  for (const Column& column : group.columns) {
    if (column.written) (column.ragged ? ragged : fixed).push_back(column.name_in_file());
  }
  if (!fixed.empty()) node.attribute("fixed_columns", fixed);
  if (!ragged.empty()) node.attribute("ragged_columns", ragged);
  std::vector<std::string> axes{"."};
  for (const ColumnAxis& axis : group.axes)
    node.list(axes.emplace_back(axis.name + "_axis"), *axis.positions).attribute("units", axis.units);
  if (!group.axes.empty()) node.attribute("axes", axes);
  return node;
}

/// Long chunks compress better and cost less to write. But each flush leaves a dead copy of the unfinished
/// chunk in the file, so they pay only if many items come between flushes. A large first batch is the sign of
/// that. One of only a few frames must be larger still, since they may come slowly.
bool lists_grow_fast(const SeriesResults* first, const std::string& group) {
  const GroupResults* cells = first != nullptr ? first->find(group) : nullptr;
  if (cells == nullptr || cells->offsets == nullptr) return false;
  std::uint64_t items = 0;
  for (const ReducedFrame& result : first->frames) {
    if (result.state == FrameState::done)
      items += cells->offsets[result.row + 1] - cells->offsets[result.row];
  }
  return items >= (first->frames.size() >= 4 ? 2 : 16) * long_chunk_items;
}

}  // namespace

DatasetFormat list_format(hid_t type) {
  return {.type = type, .most_chunk_rows = 16384, .compressed = true};
}

ColumnDatasets::ColumnDatasets(const Node& entry, const ColumnGroup& group,
                               std::optional<std::uint64_t> frames, const SeriesResults* first,
                               DatasetTable& per_frame, PageBudget& budget)
    : name_(group.name), every_(group.write_every), lists_(budget) {
  if (every_ == 0 || std::ranges::none_of(group.columns, &Column::written)) return;
  const std::string& path = group.path.empty() ? group.name : group.path;
  const Node node = H5Lexists(entry.id(), path.c_str(), H5P_DEFAULT) > 0
                        ? entry.open(path)
                        : make_collection(entry, path, group);
  for (const Column& column : group.columns) {
    if (!column.written) continue;
    if (column.ragged && start_ == nullptr) {
      start_ = &per_frame.add(node, "start", {hdf5_type<std::uint64_t>()});
      length_ = &per_frame.add(node, "length", {hdf5_type<std::uint32_t>()});
    }
    DatasetFormat format{hdf5_type_of(column.type), {column.shape.begin(), column.shape.end()}};
    // With a chunk for each row, the rows that are left out take no room.
    if (!column.shape.empty())
      format.most_chunk_rows =
          every_ > 1 ? 1 : std::clamp<std::uint64_t>(frames.value_or(~0ULL), 1, format.most_chunk_rows);
    if (column.ragged) {
      format = list_format(format.type);
      if (lists_grow_fast(first, name_)) format.most_chunk_rows = long_chunk_items;
    }
    PagedDataset& dataset = (column.ragged ? lists_ : per_frame).add(node, column.name_in_file(), format);
    if (!column.long_name.empty()) dataset.node().attribute("long_name", column.long_name);
    if (!column.units.empty()) dataset.node().attribute("units", column.units);
    (column.ragged ? ragged_ : fixed_)[column.name] = &dataset;
  }
}

bool ColumnDatasets::is_stored(const ReducedFrame& result) const {
  return result.state == FrameState::done && result.frame.id % every_ == 0;
}

void ColumnDatasets::put(const SeriesResults& results) {
  const GroupResults* group = results.find(name_);
  if (group == nullptr) return;
  if (!ragged_.empty()) put_lists(results, *group);
  for (const auto& [name, dataset] : fixed_) {
    const ColumnView cells = group->column(name);
    for (const ReducedFrame& result : results.frames) {
      if (is_stored(result)) dataset->put(result.frame.id, cells.bytes(result.row));
    }
  }
}

/// Cells that follow each other in memory are put as one, so that whole chunks of them need no copy.
void ColumnDatasets::put_lists(const SeriesResults& results, const GroupResults& group) {
  struct Run {
    std::uint64_t start;       ///< Its place in the file's lists.
    std::uint64_t begin, end;  ///< Its items in the results' lists.
  };
  std::vector<Run> runs;
  for (const ReducedFrame& result : results.frames) {
    if (!is_stored(result)) continue;
    const std::uint64_t start = lists_.rows();
    const std::uint64_t begin = group.offsets[result.row];
    const std::uint64_t end = group.offsets[result.row + 1];
    lists_.expect(start + end - begin);
    start_->put_value(result.frame.id, start);
    length_->put_value(result.frame.id, static_cast<std::uint32_t>(end - begin));
    if (runs.empty() || runs.back().end != begin) runs.push_back({start, begin, end});
    runs.back().end = end;
  }
  for (const auto& [name, dataset] : ragged_) {
    const ColumnView cells = group.column(name);
    for (const auto& [start, begin, end] : runs)
      dataset->put(start, {cells.data + begin * cells.cell_bytes, (end - begin) * cells.cell_bytes},
                   results.memory);
  }
}

}  // namespace scatterd
