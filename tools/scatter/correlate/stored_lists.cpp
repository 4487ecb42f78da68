#include "tools/scatter/correlate/stored_lists.hpp"

#include "daemon/base/interrupt.hpp"
#include "daemon/stages/decode/encoded.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/correlate/pixel_lists.hpp"
#include "tools/scatter/progress.hpp"

namespace scatterd {
namespace {

constexpr std::size_t word = sizeof(std::uint32_t);

std::size_t slab_points(Shape shape, const FrameRange& range) {
  return std::clamp<std::size_t>(128 * mebibyte / padded(shape.pixels() * word), 1,
                                 std::min<std::size_t>(1024, range.points()));
}

std::uint32_t window_of(const FrameRange& range) {
  return to_u32(std::clamp<std::uint64_t>(range.events / 32, 1 << 12, 1 << 24));
}

}  // namespace

FrameRange::FrameRange(const StoredEvents& stored, std::uint64_t from, std::optional<std::uint64_t> to,
                       std::uint64_t step)
    : first(from), last(to.value_or(stored.frames())), binning(step) {
  if (binning == 0 || last > stored.frames() || first >= last || binning > last - first) {
    throw InputError("the frames from {} up to {}, in bins of {}, are not a part of the file's {}", first,
                     last, binning, stored.frames());
  }
  last = first + points() * binning;
  for (std::uint64_t frame = first; frame < last; ++frame) events += stored.count(frame);
}

std::size_t bytes_for_lists(Shape shape, const FrameRange& range) {
  return 20 * range.events + std::size_t{52} * window_of(range) +
         shape.pixels() * (word * slab_points(shape, range) + 64);
}

StoredLists lists_of(const StoredEvents& stored, const FrameRange& range, const Device& device,
                     Profile& profile) {
  const Shape shape = stored.description().shape;
  const std::size_t most_points = slab_points(shape, range),
                    room = std::max<std::size_t>(shape.pixels(), 1 << 16);
  Queue queue(device, profile);
  PixelLists lists(device, profile, shape, window_of(range));
  DenseFrames slab{.shape = shape, .dtype = Dtype::uint32, .stride = padded(shape.pixels() * word)};
  slab.pixels.reserve(device, most_points * slab.stride);
  const Buffer everywhere(device, usable_bits(std::vector<std::uint8_t>(shape.pixels())));
  const Pinned host_pixels(device, room * word), host_counts(device, room * word);
  Buffer pixels, counts;
  pixels.reserve(device, room * word);
  counts.reserve(device, room * word);

  ProgressLine progress;
  for (std::uint64_t point = 0; point < range.points(); point += slab.count) {
    progress.show_share("sorting the events by pixel",
                        static_cast<double>(point) / static_cast<double>(range.points()));
    if (interrupted()) throw std::runtime_error("interrupted");
    slab.count = to_u32(std::min<std::uint64_t>(most_points, range.points() - point));
    queue.clear(slab.pixels, 0, slab.count * slab.stride);
    for (std::uint64_t i = 0, used = 0; i < slab.count * range.binning; ++i) {
      const std::uint64_t frame = range.first + point * range.binning + i, count = stored.count(frame);
      if (used + count > room) {
        queue.wait();
        used = 0;
      }
      std::uint32_t *own_pixels = host_pixels.data<std::uint32_t>() + used,
                    *own_counts = host_counts.data<std::uint32_t>() + used;
      stored.read(frame, own_pixels, own_counts);
      queue.upload("upload_events", own_pixels, count * word, pixels, used * word);
      queue.upload("upload_events", own_counts, count * word, counts, used * word);
      queue.run("lists_expand", {device.groups_for(count)}, pixels, counts, to_u32(used), to_u32(count),
                slab.pixels, cl_ulong{i / range.binning * slab.stride / word});
      used += count;
    }
    lists.add(queue, slab, {.markers = false}, 1, everywhere);
  }
  StoredLists result{.times = std::vector<std::uint32_t>(lists.events()),
                     .counts = std::vector<std::uint32_t>(lists.events())};
  const std::span<const std::uint64_t> offsets = lists.finish(result.times.data(), result.counts.data());
  result.offsets.assign(offsets.begin(), offsets.end());
  return result;
}

}  // namespace scatterd
