#include "daemon/stages/events/event_bitmap.hpp"

#include <bit>

namespace scatterd {

std::vector<std::uint32_t> usable_bits(const std::vector<std::uint8_t>& mask) {
  std::vector<std::uint32_t> bits(divide_up(mask.size(), 32));
  for (std::size_t i = 0; i < mask.size(); ++i) bits[i / 32] |= std::uint32_t{mask[i] == 0} << i % 32;
  return bits;
}

void EventBitmap::set(Queue& queue, const DenseFrames& frames, const Validity& validity, double threshold,
                      const Buffer& usable) {
  const Device& device = queue.device();
  words = to_u32(divide_up(frames.shape.pixels(), 32));
  tiles = to_u32(divide_up(words, std::size_t{device.tuning().event_lanes} * device.tuning().event_words));
  const std::size_t room = std::bit_ceil(frames.count) * sizeof(std::uint32_t);
  bits.reserve(device, room * words);
  tile_events.reserve(device, room * tiles);
  const PixelRule rule = rule_for(validity, frames.dtype, threshold);
  const bool has_dummy = frames.dtype == Dtype::float32 ? validity.dummy.has_value() : rule.dummies > 0;
  queue.run("event_marks", {tiles, frames.count}, frames.pixels, frames.stride, frames.type_code(), rule,
            cl_uint{has_dummy}, usable, words, bits, tile_events);
}

void EventBitmap::keep_peaks(Queue& queue, const DenseFrames& frames, const Validity& validity,
                             const PeakCuts& peaks) const {
  queue.run("event_peaks", {tiles, frames.count}, frames.pixels, frames.stride, frames.type_code(),
            rule_for(validity, frames.dtype), peaks.dark, peaks.normalization, peaks.bin_of_pixel, peaks.cuts,
            peaks.bins, words, bits, tile_events);
}

}  // namespace scatterd
