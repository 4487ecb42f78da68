#include "daemon/stages/events/event_finder.hpp"

#include <algorithm>
#include <bit>

#include "daemon/base/numbers.hpp"

namespace scatterd {

constexpr std::size_t word = sizeof(std::uint32_t);

std::span<const std::uint32_t> EventFinder::find(const DenseFrames& frames, const Validity& validity,
                                                 const EventsConfig& config, const Buffer& usable,
                                                 const PeakCuts* peaks) {
  const Device& device = queue_.device();
  const std::size_t offsets = frames.count + 1;
  host_offsets_.reserve(device, std::bit_ceil(offsets * word | 4096));
  offsets_.reserve(device, host_offsets_.bytes());
  pixels_.reserve(device, window_ * word);
  counts_.reserve(device, window_ * word);

  const std::uint32_t most = most_events(config, frames.shape);
  bitmap_.set(queue_, frames, validity, config.threshold, usable);
  if (peaks != nullptr) bitmap_.keep_peaks(queue_, frames, validity, *peaks);
  queue_.run("event_scan", {1, frames.count}, frames.table, bitmap_.tile_events, bitmap_.tiles);
  queue_.run("event_offsets", {}, frames.table, frames.count, most, offsets_);
  // The first window usually holds the whole list, so it is filled before the host knows the length.
  scatter(frames, 0, frames.count, 0);
  queue_.download("download_offsets", offsets_, 0, offsets * word, host_offsets_.data());
  return {host_offsets_.data<std::uint32_t>(), offsets};
}

void EventFinder::scatter(const DenseFrames& frames, std::size_t first, std::size_t last,
                          std::uint32_t start) {
  queue_.run("event_scatter", {bitmap_.tiles, last - first}, frames.pixels, frames.stride, frames.type_code(),
             to_u32(first), bitmap_.bits, bitmap_.words, bitmap_.tile_events, offsets_, start, window_,
             pixels_, counts_);
  holds_first_window_ = start == 0;
}

void EventFinder::export_events(const DenseFrames& frames, std::size_t first, std::size_t last,
                                const RaggedLists::Copy& copy) {
  const std::size_t begin = host_offsets_.data<std::uint32_t>()[first];
  const std::size_t end = host_offsets_.data<std::uint32_t>()[last];
  for (std::size_t start = begin; start < end; start += window_) {
    if (start != 0 || !holds_first_window_) scatter(frames, first, last, to_u32(start));
    copy({{&pixels_}, {&counts_}}, start - begin, std::min<std::size_t>(window_, end - start));
  }
}

}  // namespace scatterd
