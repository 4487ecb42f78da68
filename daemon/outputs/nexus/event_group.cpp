#include "daemon/outputs/nexus/event_group.hpp"

namespace scatterd {
namespace {

DatasetFormat list_of(hid_t type) {
  return {.type = type, .most_chunk_rows = 16384, .compressed = true};
}

}  // namespace

EventGroup::EventGroup(const Node& entry, const ReductionInfo& description, Dtype frame_dtype,
                       DatasetTable& per_frame, DatasetTable& per_event, DerivedDatasets& others)
    : group_(entry.group("events", "NXcollection")),
      per_event_(per_event),
      start_(per_frame.add(group_, "start", {hdf5_type<std::uint64_t>()})),
      length_(per_frame.add(group_, "length", {hdf5_type<std::uint32_t>()})),
      left_out_(per_frame.add(group_, "left_out", {hdf5_type<std::uint8_t>()})),
      pixels_(per_event.add(group_, "pixels", list_of(hdf5_type<std::uint32_t>()))),
      counts_(per_event.add(
          group_, "counts",
          list_of(frame_dtype == Dtype::float32 ? hdf5_type<float>() : hdf5_type<std::uint32_t>()))) {
  group_.text("frame_dtype", std::string(name_of(frame_dtype)));
  others.add(group_, {"events", "masked_pixels", "masked_pixels"}, list_of(hdf5_type<std::uint32_t>()))
      .put(0, bytes_of(std::span(description.masked_pixels)));
}

void EventGroup::put(const ReducedFrame& result) {
  const std::uint64_t start = per_event_.rows();
  per_event_.expect(start + result.event_pixels.size());
  pixels_.put(start, bytes_of(result.event_pixels));
  counts_.put(start, bytes_of(result.event_counts));
  start_.put_value(result.frame.id, start);
  length_.put_value(result.frame.id, static_cast<std::uint32_t>(result.event_pixels.size()));
  left_out_.put_value(result.frame.id, result.events_left_out);
}

}  // namespace scatterd
