#include "scatterd/release_0_1.hpp"

namespace scatterd {

void Sink::reduced(const SeriesResults& results) {
  Delivery delivery{results.series, {}, results.description, {}, results.memory, results.on_device};
  const GroupResults *events = results.find("events"), *computed = results.find(values_group);
  for (const ReducedFrame& reduced : results.frames) {
    FrameResult& result = delivery.frames.emplace_back(
        FrameResult{reduced.frame, reduced.state, reduced.row, {}, {}, false, reduced.bad_monitor});
    if (reduced.state != FrameState::done) continue;
    if (events != nullptr) {
      result.event_pixels = events->column("pixels").cell<std::uint32_t>(reduced.row);
      result.event_counts = events->column("counts").cell<std::uint32_t>(reduced.row);
      result.events_left_out = events->column("left_out").number(reduced.row) != 0;
    }
    // Release 0.1 knows only the values that the config names.
    if (computed != nullptr || !result.frame.values.empty())
      result.frame.values.resize(results.series->config->values.size(), no_value);
    if (computed == nullptr) continue;
    for (const Column& column : computed->group->columns)
      result.frame.values.push_back(computed->column(column.name).number(reduced.row));
  }
  for (const auto& [group, records, offsets, lists] : results.groups) {
    if (group->topic != Topic::pattern) continue;
    delivery.patterns.push_back({reinterpret_cast<const float*>(records),
                                 group->columns[0].cell_bytes() / sizeof(float), group->columns.size()});
  }
  deliver(delivery);
}

}  // namespace scatterd
