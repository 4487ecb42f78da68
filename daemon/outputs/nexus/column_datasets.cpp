#include "daemon/outputs/nexus/column_datasets.hpp"

#include <algorithm>

namespace scatterd {
namespace {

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

}  // namespace

DatasetFormat list_format(hid_t type) {
  return {.type = type, .most_chunk_rows = 16384, .compressed = true};
}

ColumnDatasets::ColumnDatasets(const Node& entry, const ColumnGroup& group,
                               std::optional<std::uint64_t> frames, DatasetTable& per_frame,
                               PageBudget& budget)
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
    PagedDataset& dataset = column.ragged ? lists_.add(node, column.name_in_file(), list_format(format.type))
                                          : per_frame.add(node, column.name_in_file(), format);
    if (!column.long_name.empty()) dataset.node().attribute("long_name", column.long_name);
    if (!column.units.empty()) dataset.node().attribute("units", column.units);
    datasets_[column.name] = &dataset;
  }
}

void ColumnDatasets::put(const SeriesResults& results) {
  const GroupResults* group = results.find(name_);
  if (group == nullptr || datasets_.empty()) return;
  std::vector<std::pair<PagedDataset*, ColumnView>> columns;
  columns.reserve(datasets_.size());
  for (const auto& [name, dataset] : datasets_) columns.emplace_back(dataset, group->column(name));
  for (const auto& [frame, state, row, bad_monitor] : results.frames) {
    if (state != FrameState::done || frame.id % every_ != 0) continue;
    const std::uint64_t start = lists_.rows();
    if (start_ != nullptr) {
      const auto length = static_cast<std::uint32_t>(group->offsets[row + 1] - group->offsets[row]);
      lists_.expect(start + length);
      start_->put_value(frame.id, start);
      length_->put_value(frame.id, length);
    }
    for (const auto& [dataset, cells] : columns)
      dataset->put(cells.column->ragged ? start : frame.id, cells.bytes(row));
  }
}

}  // namespace scatterd
