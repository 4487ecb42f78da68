#pragma once

#include "daemon/stages/device_batch.hpp"
#include "daemon/stages/events/event_bitmap.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// Turns a batch into one list of events, which leaves the device in windows of a fixed size.
class EventFinder {
 public:
  EventFinder(Queue& queue, std::uint32_t window_events) : queue_(queue), window_(window_events) {}

  /// Queues the work. After the queue's next `wait`, the span holds the start of each frame's events in the
  /// list, and then the end of the list. Corrupt frames and those past `max_fill` have no events.
  std::span<const std::uint32_t> find(const DenseFrames& frames, const Validity& validity,
                                      const EventsConfig& config, const Buffer& usable,
                                      const PeakCuts* peaks = nullptr);

  /// Hands out the pixels and the counts of the frames from `first` up to `last`, window by window.
  void export_events(const DenseFrames& frames, std::size_t first, std::size_t last,
                     const RaggedLists::Copy& copy);

 private:
  void scatter(const DenseFrames& frames, std::size_t first, std::size_t last, std::uint32_t start);

  Queue& queue_;
  std::uint32_t window_;
  EventBitmap bitmap_;
  bool holds_first_window_ = false;
  Buffer offsets_, pixels_, counts_;
  Pinned host_offsets_;
};

}  // namespace scatterd
