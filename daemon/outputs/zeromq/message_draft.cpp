#include "daemon/outputs/zeromq/message_draft.hpp"

namespace scatterd {

void MessageDraft::add_array(PublishedArray form, Bytes bytes) {
  header.arrays.push_back(std::move(form));
  parts.emplace_back(bytes.data(), bytes.size());
}

void MessageDraft::add_frames(const SeriesResults& results, std::span<const std::size_t> chosen) {
  header.revision.assign(chosen.size(), results.description->revision);
  header.wavelength = results.description->wavelength;
  header.shape = results.description->shape;
  for (const std::size_t i : chosen) {
    const ReducedFrame& result = results.frames[i];
    header.ids.push_back(result.frame.id);
    header.time.push_back(result.frame.time);
    header.monitor.push_back(result.frame.monitor);
    header.bad_monitor.push_back(result.bad_monitor);
  }
  for (auto& [name, list] : header.values) {
    const std::vector<double> values = results.values(name);
    for (const std::size_t i : chosen) list.push_back(values[i]);
  }
}

void MessageDraft::add_columns(const GroupResults& group, const SeriesResults& results,
                               std::span<const std::size_t> chosen) {
  const ColumnGroup& declared = *group.group;
  for (const ColumnAxis& axis : declared.axes)
    add_array({axis.name, "float64", {axis.positions->size()}}, bytes_of(std::span(*axis.positions)));
  if (!declared.axes.empty()) header.unit = declared.axes[0].units;
  if (declared.topic == Topic::pattern && declared.axes.back().name == "second")
    header.second_unit = declared.axes.back().units;

  std::vector<std::uint64_t> offsets{0};
  if (declared.has_ragged()) {
    for (const std::size_t i : chosen) {
      const std::size_t row = results.frames[i].row;
      offsets.push_back(offsets.back() + group.offsets[row + 1] - group.offsets[row]);
    }
    add_array({"offsets", "uint64", {offsets.size()}}, bytes_of(std::span<const std::uint64_t>(offsets)));
  }

  for (const Column& column : declared.columns) {
    if (!column.published) continue;
    const ColumnView cells = group.column(column.name);
    if (column.type == ColumnType::flag) {
      auto& [key, flags] = header.flags.emplace_back(declared.name + "_" + column.name, std::vector<bool>());
      for (const std::size_t i : chosen) flags.push_back(cells.number(results.frames[i].row) != 0);
      continue;
    }
    std::vector<std::uint64_t> shape = column.shape;
    shape.insert(shape.begin(), column.ragged ? offsets.back() : chosen.size());
    auto* next = parts.emplace_back(shape[0] * cells.cell_bytes).data<std::uint8_t>();
    for (const std::size_t i : chosen) next = copy_bytes(cells.bytes(results.frames[i].row), next);
    header.arrays.push_back({column.name, std::string(name_of(column.type)), std::move(shape)});
  }
}

}  // namespace scatterd
