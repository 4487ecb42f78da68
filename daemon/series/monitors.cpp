#include "daemon/series/monitors.hpp"

#include <cmath>

namespace scatterd {
namespace {

/// Multiplies the numbers of a cell by `factor`. If `counts` is given, numbers whose count is 0 stay as they
/// are.
template <class T>
void scale(std::span<const T> cell, double factor, std::span<const float> counts) {
  T* numbers = const_cast<T*>(cell.data());
  for (std::size_t i = 0; i < cell.size(); ++i) {
    if (counts.empty() || counts[i] != 0) numbers[i] = static_cast<T>(numbers[i] * factor);
  }
}

}  // namespace

void scale_by_monitor(const std::vector<GroupResults>& groups, std::size_t row, double factor) {
  for (const GroupResults& group : groups) {
    const std::string& count_column = group.group->count_column;
    const auto counts =
        count_column.empty() ? std::span<const float>() : group.column(count_column).cell<float>(row);
    for (const Column& column : group.group->columns) {
      if (column.monitor_power == 0) continue;
      const double own =
          std::pow(column.monitor_power < 0 ? 1 / factor : factor, std::abs(column.monitor_power));
      const ColumnView cells = group.column(column.name);
      if (column.type == ColumnType::float32) scale(cells.cell<float>(row), own, counts);
      if (column.type == ColumnType::float64) scale(cells.cell<double>(row), own, counts);
    }
  }
}

void apply_monitor(const SeriesResults& results, ReducedFrame& result) {
  if (result.state != FrameState::done) return;
  const double given = result.frame.monitor;
  const std::shared_ptr<const Config>& config = results.series->config;
  const bool is_too_small = given != 0 && given < (config ? config->corrections.least_monitor : 0);
  result.bad_monitor = is_too_small || !std::isnormal(static_cast<float>(given));
  if (result.bad_monitor) ++results.series->shortfalls.bad_monitors;
  scale_by_monitor(results.groups, result.row, result.bad_monitor ? no_value : given);
}

}  // namespace scatterd
