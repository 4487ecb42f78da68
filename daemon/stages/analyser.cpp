#include "daemon/stages/analyser.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/stages/integrate/integrate_stage.hpp"

namespace scatterd {
namespace {

/// The device's copies of the column groups.
struct AnalyserBuffers {
  explicit AnalyserBuffers(Queue& /*queue*/) {}
  std::vector<Buffer> records;
};

double value_in(const std::vector<double>& values, std::size_t index) {
  return index < values.size() ? values[index] : no_value;
}

/// Gives how many rows go to the device at once, which bounds the memory that they take there.
std::size_t rows_at_once(const Analysis& analysis, const std::vector<const GroupResults*>& groups) {
  std::size_t bytes = 1;
  for (const GroupResults* group : groups) bytes += group->group->record_bytes();
  for (const Analysis::Step& step : analysis.steps) bytes += step.stage->memory(1).working;
  return std::max<std::size_t>(1, (analysis.device->info().is_cpu() ? 32 : 256) * mebibyte / bytes);
}

void blank(const SeriesResults& results, const std::string& group, const Column& column) {
  const ColumnView cells = results.column(group, column.name);
  for (const ReducedFrame& frame : results.frames) {
    if (frame.state != FrameState::done) continue;
    const Bytes cell = cells.bytes(frame.row);
    std::fill_n(const_cast<std::uint8_t*>(cell.data()), cell.size(),
                0xFF);  // These bits are NaN in any width.
  }
}

}  // namespace

CurveTable::CurveTable(const Config& config, const PatternAxes& axes, const Analysis& analysis,
                       std::size_t rows)
    : given_values(rows), rows_(rows), declared_{pattern_columns(axes)} {
  std::ranges::move(analysis.columns(axes.config.name), std::back_inserter(declared_));
  const auto integration = std::ranges::find(config.integrations, axes.config.name, &IntegrationConfig::name);
  declared_.push_back({.name = std::string(values_group), .columns = curve_values_of(config, *integration)});
  for (const ColumnGroup& group : declared_) {
    const std::vector<double>& memory =
        memory_.emplace_back(divide_up(rows * group.record_bytes(), sizeof(double)));
    groups_.push_back({&group, reinterpret_cast<const std::uint8_t*>(memory.data())});
  }
}

std::span<float> CurveTable::array(std::string_view name, std::size_t row) const {
  const std::span<const float> cell = groups_.front().column(name).cell<float>(row);
  return {const_cast<float*>(cell.data()), cell.size()};
}

void Analyser::run(const Analysis& analysis, std::string_view integration,
                   const std::vector<GroupResults>& groups, const Rows& rows) const {
  const auto is_input = [&](const GroupResults& one) { return analysis.has_steps_for(one.group->name); };
  const std::vector<ColumnGroup> own = analysis.columns();
  std::vector<const GroupResults*> used;
  for (const GroupResults& one : groups) {
    if (is_input(one) || one.group->name == values_group ||
        std::ranges::count(own, one.group->name, &ColumnGroup::name) > 0)
      used.push_back(&one);
  }
  Workspace& workspace = workspace_(*analysis.device);
  Queue& queue = workspace.queue();
  std::vector<Buffer>& buffers = workspace.get<AnalyserBuffers>().records;
  buffers.resize(std::max(buffers.size(), used.size()));
  const std::size_t most = rows_at_once(analysis, used);
  for (std::size_t first = rows.first; first < rows.first + rows.count; first += most) {
    const std::size_t count = std::min(most, rows.first + rows.count - first);
    const auto on_host = [&](const GroupResults& one) {
      return const_cast<std::uint8_t*>(one.records) + first * one.group->record_bytes();
    };
    std::vector<GroupOnDevice> on_device;
    for (const GroupResults* one : used) {
      const std::size_t bytes = count * one->group->record_bytes();
      Buffer& buffer = buffers[on_device.size()];
      buffer.reserve(queue.device(), bytes);
      on_device.push_back({one->group, buffer});
      // The values of other stages are in the same records as those that are computed here.
      if (is_input(*one) || one->group->name == values_group)
        queue.upload("upload_curves", on_host(*one), bytes, buffer);
    }
    const auto value_of = [&](std::size_t frame, std::size_t index) {
      return rows.value_of(first + frame, index);
    };
    analysis.enqueue({workspace, on_device, to_u32(count), value_of, &backgrounds}, integration);
    for (std::size_t i = 0; i < used.size(); ++i) {
      if (!is_input(*used[i]))
        queue.download("download_analysis", buffers[i], 0, count * used[i]->group->record_bytes(),
                       on_host(*used[i]));
    }
    queue.wait();
  }
}

void Analyser::analyse(const SeriesResults& results) const {
  const Analysis& analysis = *results.description->analysis;
  std::map<std::size_t, const Frame*> by_row;
  for (const ReducedFrame& frame : results.frames) {
    if (frame.state == FrameState::done) by_row[frame.row] = &frame.frame;
  }
  if (by_row.empty()) return;
  const auto value_of = [&](std::size_t row, std::size_t index) {
    const auto found = by_row.find(row);
    return found == by_row.end() ? no_value : value_in(found->second->values, index);
  };
  const std::size_t first = by_row.begin()->first;
  try {
    run(analysis, {}, results.groups, {first, by_row.rbegin()->first + 1 - first, value_of});
  } catch (...) {
    const Config& config = *results.series->config;
    for (const IntegrationConfig& integration : config.integrations) {
      for (const Column& value : curve_values_of(config, integration))
        blank(results, std::string(values_group), value);
    }
    for (const ColumnGroup& group : analysis.columns()) {
      for (const Column& column : group.columns) blank(results, group.name, column);
    }
    throw;
  }
}

void Analyser::analyse(const Analysis& analysis, const CurveTable& table) const {
  const auto value_of = [&](std::size_t row, std::size_t index) {
    return value_in(table.given_values[row], index);
  };
  run(analysis, table.declared_.front().name, table.groups_, {0, table.rows_, value_of});
}

}  // namespace scatterd
