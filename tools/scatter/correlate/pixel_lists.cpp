#include "tools/scatter/correlate/pixel_lists.hpp"

#include <algorithm>

namespace scatterd {
namespace {

constexpr std::size_t word = sizeof(std::uint32_t);

}  // namespace

PixelLists::PixelLists(const Device& device, Profile& profile, Shape shape, std::uint32_t window)
    : device_(device),
      pixels_(to_u32(shape.pixels())),
      words_(to_u32(divide_up(pixels_, 32))),
      window_(window),
      copiers_{{{Queue(device, profile)}, {Queue(device, profile)}}},
      host_length_(device, word),
      host_offsets_(device, (shape.pixels() + 1) * sizeof(std::uint64_t)) {
  slab_events_.reserve(device, word * 32 * words_);
  totals_.reserve(device, slab_events_.bytes());
  starts_.reserve(device, word * (words_ + 1));
  offsets_.reserve(device, host_offsets_.bytes());
  for (Copier& copier : copiers_) {
    copier.placed.reserve(device, totals_.bytes());
    if (device.info().is_cpu()) continue;
    copier.records.reserve(device, window * sizeof(Record));
    copier.times.reserve(device, window * word);
    copier.counts.reserve(device, window * word);
  }
  clear();
}

void PixelLists::clear() {
  runs_.clear();
  events_ = frames_ = 0;
  copiers_[0].queue.clear(totals_, 0, totals_.bytes());
  copiers_[0].queue.wait();
}

std::size_t PixelLists::device_bytes() const {
  std::size_t bytes = bitmap_.bits.bytes() + bitmap_.tile_events.bytes() + slab_events_.bytes() +
                      totals_.bytes() + starts_.bytes() + offsets_.bytes();
  for (const Copier& copier : copiers_)
    bytes += copier.records.bytes() + copier.placed.bytes() + copier.times.bytes() + copier.counts.bytes();
  return bytes;
}

Buffer PixelLists::output_for(const void* host, std::size_t bytes, const Buffer& on_device) const {
  return device_.info().is_cpu() ? Buffer::in_place(device_, host, bytes) : on_device;
}

/// Reserves host memory for up to `records` records; fewer if the current block has less room.
std::span<PixelLists::Record> PixelLists::make_room(std::size_t records) {
  const std::size_t block = events_ / window_, used = events_ % window_;
  if (block == blocks_.size()) blocks_.emplace_back(device_, window_ * sizeof(Record));
  const std::span room(blocks_[block].data<Record>() + used, std::min(records, window_ - used));
  runs_.emplace_back(room);
  events_ += room.size();
  return room;
}

void PixelLists::add(Queue& queue, const DenseFrames& slab, const Validity& validity, double threshold,
                     const Buffer& usable, const std::function<void()>& meanwhile) {
  const std::size_t lanes = device_.tuning().map_lanes;
  const Grid grid{divide_up(words_, lanes * device_.tuning().lists_share())};
  bitmap_.set(queue, slab, validity, threshold, usable);
  queue.run("lists_count", grid, bitmap_.bits, words_, slab.count, slab_events_, totals_, starts_);
  queue.run("lists_scan", {}, starts_, words_);
  queue.download("download_length", starts_, words_ * word, word, host_length_.data());
  queue.flush();
  if (meanwhile) meanwhile();
  queue.wait();
  const std::uint32_t length = *host_length_.data<std::uint32_t>();
  for (std::uint32_t start = 0; start < length;) {
    const std::span<Record> room = make_room(length - start);
    const Buffer records = output_for(room.data(), room.size_bytes(), copiers_[0].records);
    queue.run("lists_record", grid, slab.pixels, slab.stride, slab.type_code(), slab.count, frames_,
              bitmap_.bits, words_, slab_events_, starts_, start, to_u32(room.size()), records);
    queue.download("download_records", records, 0, room.size_bytes(), room.data());
    start += to_u32(room.size());
  }
  queue.wait();
  frames_ += slab.count;
}

void PixelLists::copy_window(Copier& copier, std::span<const std::uint64_t> offsets, std::uint64_t start,
                             std::uint32_t length, const Buffer& times, const Buffer& counts) {
  const auto pixel_at = [&](std::uint64_t place) {
    return to_u32(std::ranges::upper_bound(offsets, place) - offsets.begin() - 1);
  };
  const std::uint32_t first = pixel_at(start), last = pixel_at(start + length - 1);
  copier.queue.clear(copier.placed, first * word, (last - first + 1) * word);
  std::size_t used = 0;
  for (const std::span<const Record> run : runs_) {
    const std::span part(std::ranges::lower_bound(run, first, {}, &Record::pixel),
                         std::ranges::upper_bound(run, last, {}, &Record::pixel));
    const auto copy = [&](const Buffer& records, std::size_t first_record) {
      copier.queue.run("lists_copy", {device_.groups_for(part.size())}, records, to_u32(first_record),
                       to_u32(part.size()), offsets_, copier.placed, cl_ulong{start}, length, times, counts);
    };
    if (device_.info().is_cpu()) {
      copy(Buffer::in_place(device_, part.data(), part.size_bytes()), 0);
      continue;
    }
    if (used + part.size() > window_) {  // the pixels at both ends reach past the window
      copier.queue.wait();
      used = 0;
    }
    copier.queue.upload("upload_records", part.data(), part.size_bytes(), copier.records,
                        used * sizeof(Record));
    copy(copier.records, used);
    used += part.size();
  }
}

std::span<const std::uint64_t> PixelLists::finish(std::uint32_t* times, std::uint32_t* counts) {
  Queue& queue = copiers_[0].queue;
  queue.run("lists_offsets", {}, totals_, pixels_, offsets_);
  queue.download("download_offsets", offsets_, 0, host_offsets_.bytes(), host_offsets_.data());
  queue.wait();
  const std::span<const std::uint64_t> offsets(host_offsets_.data<std::uint64_t>(), pixels_ + 1);
  // Records are uploaded for whole pixels, so this leaves a margin for the two that straddle the window's
  // ends.
  const std::uint32_t step = window_ - window_ / 64;
  for (std::uint64_t start = 0; start < events_; start += step) {
    Copier& copier = copiers_.at(start / step % 2);
    const std::uint32_t length = to_u32(std::min<std::uint64_t>(step, events_ - start));
    copier.queue.wait();
    const Buffer window_times = output_for(times + start, length * word, copier.times),
                 window_counts = output_for(counts + start, length * word, copier.counts);
    copy_window(copier, offsets, start, length, window_times, window_counts);
    copier.queue.download("download_lists", window_times, 0, length * word, times + start);
    copier.queue.download("download_lists", window_counts, 0, length * word, counts + start);
    copier.queue.flush();
  }
  for (Copier& copier : copiers_) copier.queue.wait();
  return offsets;
}

}  // namespace scatterd
