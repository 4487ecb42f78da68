#pragma once

#include <deque>
#include <functional>

#include "daemon/stages/events/event_bitmap.hpp"

namespace scatterd {

/// Turns slabs of frames into a list of (time, count) for each pixel; see kernels/xpcs/pixel_lists.cl. The
/// host keeps 12 bytes for each event meanwhile. Device memory goes by the slab and the window, not by the
/// number of frames.
class PixelLists {
 public:
  /// At most `window` events are on the device at once.
  PixelLists(const Device& device, Profile& profile, Shape shape, std::uint32_t window);

  /// Begins anew, keeping its memory.
  void clear();

  /// Takes the events of the next frames in time, fewer than 65,536, which `queue` has or is getting. It is
  /// done with them when it returns. `meanwhile` is called once, and is the place to start the next slab's
  /// upload: NVIDIA reports no command as done before an upload that was queued ahead of it, on any queue.
  void add(Queue& queue, const DenseFrames& slab, const Validity& validity, double threshold,
           const Buffer& usable, const std::function<void()>& meanwhile = {});

  std::uint64_t events() const { return events_; }
  std::size_t device_bytes() const;

  /// Fills `times` and `counts`, which hold `events()` numbers each, and returns where each pixel's start and
  /// the last one's end. Counts are the bits of floats if the frames were.
  std::span<const std::uint64_t> finish(std::uint32_t* times, std::uint32_t* counts);

 private:
  struct Record {
    std::uint32_t pixel, time, count;
  };

  /// Two take the windows in turn, so that one's upload overlaps the other's download.
  struct Copier {
    Queue queue;
    Buffer records, placed, times, counts;
  };

  std::span<Record> make_room(std::size_t records);
  void copy_window(Copier& copier, std::span<const std::uint64_t> offsets, std::uint64_t start,
                   std::uint32_t length);

  const Device& device_;
  std::uint32_t pixels_, words_, window_;
  EventBitmap bitmap_;
  Buffer slab_events_, totals_, starts_, offsets_;
  std::array<Copier, 2> copiers_;
  Pinned host_length_, host_offsets_;
  std::deque<Pinned> blocks_;  ///< Of `window_` records each.
  std::vector<std::span<const Record>> runs_;
  std::uint64_t events_ = 0;
  std::uint32_t frames_ = 0;
};

}  // namespace scatterd
