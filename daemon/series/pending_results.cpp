#include "daemon/series/pending_results.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/series/monitors.hpp"

namespace scatterd {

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
  apply_monitor(results_, result);
}

void PendingResults::give_up_on_monitors() {
  if (!results_.series->config->has_late_monitor()) return;
  for (ReducedFrame& result : results_.frames) {
    if (std::isnan(result.frame.monitor)) apply_monitor(results_, result);
  }
}

}  // namespace scatterd
