#pragma once

#include <deque>
#include <functional>

#include "daemon/stages/events/event_bitmap.hpp"

namespace scatterd {

/// Turns frames into a list of (time, count) for each pixel; see kernels/xpcs/pixel_lists.cl. Frames are
/// added in *slabs* of consecutive ones. Until `finish`, the host keeps 12 bytes for each event. Device
/// memory depends on the sizes of the slab and the window, not on the number of frames.
class PixelLists {
 public:
  /// At most `window` events are on the device at once.
  PixelLists(const Device& device, Profile& profile, Shape shape, std::uint32_t window);

  /// Discards all events, but keeps the memory.
  void clear();

  /// Adds the events of the next frames, fewer than 65,536. Their upload on `queue` may still be running, and
  /// `slab` may be reused once this returns. `meanwhile` is called once, after the first kernels are queued.
  /// Start the next slab's upload there and no earlier: NVIDIA reports no command as done before an upload
  /// that was queued ahead of it, on any queue.
  void add(Queue& queue, const DenseFrames& slab, const Validity& validity, double threshold,
           const Buffer& usable, const std::function<void()>& meanwhile = {});

  std::uint64_t events() const { return events_; }
  std::size_t device_bytes() const;

  /// Fills `times` and `counts`, which must have room for `events()` numbers each. Returns the offset of each
  /// pixel's list, and then the total. For float32 frames, the counts are the bits of floats.
  std::span<const std::uint64_t> finish(std::uint32_t* times, std::uint32_t* counts);

 private:
  struct Record {
    std::uint32_t pixel, time, count;
  };

  /// Two copiers take alternate windows, so that one's upload overlaps the other's download.
  struct Copier {
    Queue queue;
    Buffer records, placed, times, counts;
  };

  /// Gives the buffer for a kernel's output that is bound for `host`. A CPU writes it there at once.
  Buffer output_for(const void* host, std::size_t bytes, const Buffer& on_device) const;
  std::span<Record> make_room(std::size_t records);
  void copy_window(Copier& copier, std::span<const std::uint64_t> offsets, std::uint64_t start,
                   std::uint32_t length, const Buffer& times, const Buffer& counts);

  const Device& device_;
  std::uint32_t pixels_, words_, window_;
  EventBitmap bitmap_;
  Buffer slab_events_, totals_, starts_, offsets_;
  std::array<Copier, 2> copiers_;
  Pinned host_length_, host_offsets_;
  std::deque<Pinned> blocks_;  ///< Each holds `window_` records.
  std::vector<std::span<const Record>> runs_;
  std::uint64_t events_ = 0;
  std::uint32_t frames_ = 0;
};

}  // namespace scatterd
