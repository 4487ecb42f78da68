// The encoding `events`: a uint32 n, then the n indices of a frame's lit pixels as rising uint32s, then their
// n counts in the frame's dtype. All other pixels are zero.
#pragma once

#include "proto/codecs/codecs.hpp"

namespace scatterd {

/// The parts of a stream whose `index` has been found.
struct EventStream {
  EventStream(Dtype dtype, Bytes encoded);

  std::uint32_t pixel(std::size_t event) const;
  const std::uint8_t* count(std::size_t event) const { return counts_ + event * width_; }
  std::size_t size() const { return size_; }

 private:
  std::size_t width_, size_;
  const std::uint8_t *pixels_, *counts_;
};

/// Encodes events whose `counts` have 32 bits each: whole numbers that fit `dtype`, or the bits of floats.
std::vector<std::uint8_t> encode_events(Dtype dtype, std::span<const std::uint32_t> pixels,
                                        std::span<const std::uint32_t> counts);

}  // namespace scatterd
