#pragma once

#include "daemon/stages/events/event_bitmap.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// Turns a batch into one list of events, which leaves the device in windows of a fixed size.
class EventFinder {
 public:
  EventFinder(Queue& queue, std::uint32_t window_events) : queue_(queue), window_(window_events) {}

  std::size_t window_events() const { return window_; }

  /// Queues the work. After the queue's next `wait` the span says where each frame's events start in the
  /// list, and where the last frame's end. Faulty frames and those past `max_fill` have none.
  std::span<const std::uint32_t> compact(const DenseFrames& frames, const Validity& validity,
                                         const EventsConfig& config, const Buffer& usable,
                                         const PeakCuts* peaks = nullptr);

  /// Queues the download of the events of the frames from `first` up to `last`, however many they are.
  void download(const DenseFrames& frames, std::size_t first, std::size_t last, std::uint32_t* pixels,
                std::uint32_t* counts);

  /// The same into new memory on the device.
  void keep(const DenseFrames& frames, std::size_t first, std::size_t last, Buffer& pixels, Buffer& counts);

 private:
  /// Calls `take(start, bytes)` for each window of those events, counting from their first.
  template <class Take>
  void each_window(const DenseFrames& frames, std::size_t first, std::size_t last, Take take);
  void scatter(const DenseFrames& frames, std::size_t first, std::size_t last, std::uint32_t start);

  Queue& queue_;
  std::uint32_t window_;
  EventBitmap marks_;
  bool holds_first_window_ = false;
  Buffer offsets_, pixels_, counts_;
  Pinned host_offsets_;
};

}  // namespace scatterd
