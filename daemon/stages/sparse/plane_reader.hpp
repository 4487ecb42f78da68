#pragma once

#include <optional>

#include "daemon/stages/decode/encoded.hpp"

namespace scatterd {

/// The bit planes of some adjacent pixels. Bit `i` of plane `k` is bit `k` of the pixel `i`.
struct Planes {
  const std::uint8_t* first;
  std::size_t stride;  ///< The bytes from one plane to the next.
};

/// Gives the bit planes of a bitshuffle-LZ4 frame, and keeps one decoded block at a time.
class PlaneReader {
 public:
  static constexpr std::size_t most_pixels = 512;

  /// `frame` and `blocks` must outlive it. With no blocks, all pixels are zero.
  PlaneReader(Dtype dtype, const std::uint8_t* frame, std::span<const EncodedBlock> blocks);

  /// Gives the planes of `count` pixels from `first`, which are valid until the next call. Both numbers are
  /// multiples of eight, and `first` never falls. Pixels past the frame's end, or in a corrupt block, are
  /// zero.
  Planes read(std::size_t first, std::size_t count);

  /// Frees the decoded block, which may be as large as the frame. Nothing is read afterwards.
  void release() { decoded_ = std::vector<std::uint8_t>(); }

  /// Gives the first corrupt block that it has met.
  std::optional<std::uint32_t> bad_block() const { return bad_block_; }

 private:
  bool seek(std::size_t pixel);

  const std::size_t width_;
  const std::uint8_t* frame_;
  std::span<const EncodedBlock> blocks_;
  std::vector<std::uint8_t> decoded_, joined_;
  std::size_t begin_ = 0, end_ = 0;  ///< The pixels whose planes are in `decoded_`.
  std::optional<std::uint32_t> bad_block_;
};

}  // namespace scatterd
