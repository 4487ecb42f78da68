// Lists the pixels of each frame that are at or above the threshold.
#include "daemon/stages/events/events_stage.hpp"

#include "daemon/stages/events/event_finder.hpp"
#include "daemon/stages/route.hpp"

namespace scatterd {
namespace {

class EventsStage final : public Stage {
 public:
  explicit EventsStage(const PlanInputs& inputs)
      : config_(inputs.config),
        window_bytes_(inputs.result_bytes),
        bitmap_bytes_(inputs.pixels.usable.bytes()) {}

  std::vector<ColumnGroup> columns(Dtype sent) const override {
    return {event_columns(config_.dtype_after(sent))};
  }

  void enqueue(DeviceBatch& batch) const override {
    auto& finder = batch.workspace.get<EventFinder>(to_u32(window_bytes_ / (2 * sizeof(std::uint32_t))));
    const DenseFrames& dense = batch.frames.dense;
    batch.set_lists("events",
                    {finder.find(dense, batch.frames.validity, config_.events.value(), batch.pixels.usable,
                                 batch.peak_cuts ? &*batch.peak_cuts : nullptr),
                     [&finder, &dense](std::size_t first, std::size_t last, const RaggedLists::Copy& copy) {
                       finder.export_events(dense, first, last, copy);
                     }});
  }

  // The device counts the events of a frame past `events.max_fill`, but lists none of them.
  void finish(const HostRows& rows) const override {
    const GroupResults& events = rows.group("events");
    const ColumnView left_out = events.column("left_out");
    for (std::size_t row = 0; row < rows.entries.size(); ++row)
      HostRows::set(left_out, row, events.offsets[row + 1] - events.offsets[row] != rows.entries[row].events);
  }

  StageMemory memory(std::size_t frames) const override {
    return {.working = frames * bitmap_bytes_ + window_bytes_};
  }

 private:
  Config config_;
  std::size_t window_bytes_, bitmap_bytes_;
};

}  // namespace

constinit const StageType events_stage{
    .name = "events",
    .is_wanted = [](const Config& config) { return config.events.has_value(); },
    .needs = dense_frames,
    .gives = event_lists,
    .make = [](PlanInputs& inputs, const std::shared_ptr<const void>&) -> std::unique_ptr<const Stage> {
      return std::make_unique<EventsStage>(inputs);
    }};

ColumnGroup event_columns(Dtype dtype) {
  const ColumnType counts = dtype == Dtype::float32 ? ColumnType::float32 : ColumnType::uint32;
  return {.name = "events",
          .columns = {{.name = "left_out", .type = ColumnType::flag},
                      {.name = "pixels", .type = ColumnType::uint32, .ragged = true},
                      {.name = "counts", .type = counts, .ragged = true}},
          .topic = Topic::events};
}

}  // namespace scatterd
