#include "daemon/stages/sparse/plane_reader.hpp"

#include <lz4.h>

#include <algorithm>

namespace scatterd {

PlaneReader::PlaneReader(Dtype dtype, const std::uint8_t* frame, std::span<const EncodedBlock> blocks)
    : width_(size_of(dtype)), frame_(frame), blocks_(blocks), joined_(most_pixels * width_) {}

/// Decodes the block that has this pixel, unless that is done. Gives false if no block has it.
bool PlaneReader::seek(std::size_t pixel) {
  if (pixel < end_) return true;
  const auto block = std::ranges::partition_point(
      blocks_, [&](const EncodedBlock& one) { return one.target + one.target_bytes <= pixel * width_; });
  if (block == blocks_.end()) return false;
  const std::size_t pixels = round_up(block->target_bytes / width_, 8);
  begin_ = block->target / width_;
  end_ = begin_ + pixels;
  decoded_.resize(pixels * width_);
  const std::uint8_t* source = frame_ + block->source;
  if (block->stored) {  // These are the frame's last pixels, fewer than eight, and each plane is one byte.
    std::ranges::fill(decoded_, 0);
    for (std::size_t bit = 0; bit < std::size_t{8} * block->target_bytes; ++bit)
      decoded_[bit % (8 * width_)] |=
          static_cast<std::uint8_t>((source[bit / 8] >> bit % 8 & 1) << bit / (8 * width_));
    return true;
  }
  const int size = static_cast<int>(block->target_bytes);
  if (LZ4_decompress_safe(reinterpret_cast<const char*>(source), reinterpret_cast<char*>(decoded_.data()),
                          static_cast<int>(block->source_bytes), size) != size) {
    if (!bad_block_) bad_block_ = to_u32(block - blocks_.begin());
    std::ranges::fill(decoded_, 0);
  }
  return true;
}

Planes PlaneReader::read(std::size_t first, std::size_t count) {
  if (seek(first) && first + count <= end_) return {&decoded_[(first - begin_) / 8], (end_ - begin_) / 8};
  if (!blocks_.empty()) std::ranges::fill(joined_, 0);
  for (std::size_t pixel = first; pixel < first + count && seek(pixel); pixel = end_) {
    const std::size_t bytes = (std::min(end_, first + count) - pixel) / 8;
    for (std::size_t plane = 0; plane < 8 * width_; ++plane)
      std::memcpy(&joined_[(plane * count + pixel - first) / 8],
                  &decoded_[(plane * (end_ - begin_) + pixel - begin_) / 8], bytes);
  }
  return {joined_.data(), count / 8};
}

}  // namespace scatterd
