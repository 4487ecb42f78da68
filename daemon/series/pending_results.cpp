#include "daemon/series/pending_results.hpp"

#include <algorithm>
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

void fill_absent(std::vector<double>& values, const std::vector<double>& late) {
  values.resize(std::max(values.size(), late.size()), no_value);
  for (std::size_t i = 0; i < late.size(); ++i) {
    if (std::isnan(values[i])) values[i] = late[i];
  }
}

template <class T>
T* PendingResults::keep(std::span<const T> original) {
  const Bytes bytes = bytes_of(original);
  bytes_ += bytes.size();
  return reinterpret_cast<T*>(memory_->emplace_back(bytes.begin(), bytes.end()).data());
}

// The columns may have rows of other series too, so only the rows from the first done frame to the last are
// kept.
PendingResults::PendingResults(SeriesResults results)
    : results_(std::move(results)), memory_(std::make_shared<std::vector<std::vector<std::uint8_t>>>()) {
  std::size_t first = SIZE_MAX, end = 0;
  for (ReducedFrame& result : results_.frames) {
    bytes_ += sizeof result;
    if (result.state != FrameState::done) continue;
    if (!result.frame.data.empty()) result.frame.data = {keep(result.frame.data), result.frame.data.size()};
    first = std::min(first, result.row);
    end = std::max(end, result.row + 1);
  }
  if (end == 0) results_.groups.clear();
  for (GroupResults& group : results_.groups) {
    const std::size_t record = group.group->record_bytes();
    group.records = keep(Bytes(group.records + first * record, (end - first) * record));
    if (group.offsets == nullptr) continue;
    const std::uint64_t before = group.offsets[first], items = group.offsets[end] - before;
    auto list = group.lists.begin();
    for (const Column& column : group.group->columns) {
      if (!column.ragged) continue;
      *list = keep(Bytes(*list + before * column.cell_bytes(), items * column.cell_bytes()));
      ++list;
    }
    std::uint64_t* offsets = keep(std::span(group.offsets + first, end - first + 1));
    for (std::size_t row = 0; row <= end - first; ++row) offsets[row] -= before;
    group.offsets = offsets;
  }
  for (ReducedFrame& result : results_.frames)
    result.row = result.state == FrameState::done ? result.row - first : 0;
  results_.memory = memory_;
}

void PendingResults::join(std::size_t index, const Frame& late) {
  ReducedFrame& result = results_.frames[index];
  Frame& frame = result.frame;
  fill_absent(frame.values, late.values);
  if (!results_.series->config->has_late_monitor() || !std::isnan(frame.monitor) || std::isnan(late.monitor))
    return;
  frame.monitor = late.monitor;
  apply_monitor(result);
}

void PendingResults::give_up_on_monitors() {
  if (!results_.series->config->has_late_monitor()) return;
  for (ReducedFrame& result : results_.frames) {
    if (std::isnan(result.frame.monitor)) apply_monitor(result);
  }
}

// The device reduced the frame with a monitor of 1, so its columns are scaled here.
void PendingResults::apply_monitor(ReducedFrame& result) {
  if (result.state != FrameState::done) return;
  const double given = result.frame.monitor;
  const std::shared_ptr<const Config>& config = results_.series->config;
  const bool is_too_small = given != 0 && given < (config ? config->corrections.least_monitor : 0);
  const double monitor = is_too_small ? no_value : given;
  result.bad_monitor = !std::isnormal(static_cast<float>(monitor));
  if (result.bad_monitor) ++results_.series->shortfalls.bad_monitors;
  const double inverse = result.bad_monitor ? no_value : 1 / monitor;
  for (const GroupResults& group : results_.groups) {
    const std::string& count_column = group.group->count_column;
    const auto counts =
        count_column.empty() ? std::span<const float>() : group.column(count_column).cell<float>(result.row);
    for (const Column& column : group.group->columns) {
      if (column.monitor_power == 0) continue;
      const double factor =
          std::pow(column.monitor_power < 0 ? inverse : monitor, std::abs(column.monitor_power));
      const ColumnView cells = group.column(column.name);
      if (column.type == ColumnType::float32) scale(cells.cell<float>(result.row), factor, counts);
      if (column.type == ColumnType::float64) scale(cells.cell<double>(result.row), factor, counts);
    }
  }
}

}  // namespace scatterd
