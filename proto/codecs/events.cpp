#include "proto/codecs/events.hpp"

#include <algorithm>

#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t word = sizeof(std::uint32_t);
/// One work-group takes so many events.
constexpr std::size_t block_events = 256;

std::uint32_t word_at(const std::uint8_t* bytes) {
  std::uint32_t value = 0;
  std::memcpy(&value, bytes, word);
  return value;
}

/// A block's source is the indices of its events, and its target reaches to the next block's first pixel.
std::vector<EncodedBlock> find_event_blocks(const FrameFormat& format, Bytes encoded) {
  const std::size_t width = size_of(format.dtype), stated = word_at(encoded.data());
  if (encoded.size() != word + stated * (word + width)) {
    throw InputError("the events stream has {} bytes, but its {} events of {} take {}", encoded.size(),
                     stated, name_of(format.dtype), word + stated * (word + width));
  }
  const EventStream events(format.dtype, encoded);
  for (std::size_t i = 1; i < events.size(); ++i) {
    if (events.pixel(i) <= events.pixel(i - 1))
      throw InputError("the pixels of the events stream must rise, but {} follows {}", events.pixel(i),
                       events.pixel(i - 1));
  }
  if (stated > 0 && events.pixel(stated - 1) >= format.shape.pixels()) {
    throw InputError("the events stream has the pixel {}, which is outside a frame of {}",
                     events.pixel(stated - 1), to_string(format.shape));
  }
  std::vector<EncodedBlock> blocks;
  for (std::size_t first = 0, target = 0; target < format.decoded_bytes(); first += block_events) {
    const std::size_t end = std::min(stated, first + block_events);
    const std::size_t target_end = end < stated ? events.pixel(end) * width : format.decoded_bytes();
    blocks.push_back({static_cast<std::uint32_t>(word + first * word),
                      static_cast<std::uint32_t>((end - first) * word), static_cast<std::uint32_t>(target),
                      static_cast<std::uint32_t>(target_end - target), false});
    target = target_end;
  }
  return blocks;
}

void decode(const FrameFormat& format, Bytes encoded, std::span<std::uint8_t> pixels) {
  find_event_blocks(format, encoded);
  const EventStream events(format.dtype, encoded);
  const std::size_t width = size_of(format.dtype);
  std::ranges::fill(pixels, 0);
  for (std::size_t i = 0; i < events.size(); ++i)
    std::memcpy(&pixels[events.pixel(i) * width], events.count(i), width);
}

std::vector<std::uint8_t> encode(const FrameFormat& format, Bytes frame, std::size_t /*block_bytes*/) {
  const std::size_t width = size_of(format.dtype);
  std::vector<std::uint32_t> pixels, counts;
  for (std::uint32_t pixel = 0; pixel < format.shape.pixels(); ++pixel) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &frame[pixel * width], width);
    if (bits == 0) continue;
    pixels.push_back(pixel);
    counts.push_back(bits);
  }
  return encode_events(format.dtype, pixels, counts);
}

}  // namespace

EventStream::EventStream(Dtype dtype, Bytes encoded)
    : width_(size_of(dtype)),
      size_(word_at(encoded.data())),
      pixels_(encoded.data() + word),
      counts_(pixels_ + size_ * word) {}

std::uint32_t EventStream::pixel(std::size_t event) const {
  return word_at(pixels_ + event * word);
}

std::vector<std::uint8_t> encode_events(Dtype dtype, std::span<const std::uint32_t> pixels,
                                        std::span<const std::uint32_t> counts) {
  const auto size = static_cast<std::uint32_t>(pixels.size());
  std::vector<std::uint8_t> encoded(word + size * (word + size_of(dtype)));
  std::uint8_t* next = copy_bytes(bytes_of(std::span(&size, 1)), encoded.data());
  next = copy_bytes(bytes_of(pixels), next);
  with_type(dtype, [&]<class T>(T) {
    for (std::size_t i = 0; i < size; ++i) std::memcpy(next + i * sizeof(T), &counts[i], sizeof(T));
  });
  return encoded;
}

Codec events_codec() {
  return {.name = "events",
          .bounds =
              [](const FrameFormat& format) {
                return SizeBounds{word, word + format.shape.pixels() * word + format.decoded_bytes()};
              },
          .index = find_event_blocks,
          .decode = decode,
          .encode = encode,
          .device_decoder = DeviceDecoder::events};
}

}  // namespace scatterd
