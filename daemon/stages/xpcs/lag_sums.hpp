#pragma once

#include "daemon/stages/xpcs/pixel_blocks.hpp"

namespace scatterd {

inline constexpr std::size_t channels = 16;  ///< CHANNELS of kernels/xpcs/multi_tau.cl.

/// What the multi-tau correlator has summed so far, over the chunks that the device has reported.
class LagSums {
 public:
  LagSums(const Regions& regions, std::size_t levels);

  const PixelBlocks& blocks() const { return blocks_; }
  const std::vector<std::uint32_t>& first_of_cell() const { return first_of_cell_; }
  void clear();

  /// Adds the `sums` that the kernel lag_products gave for one chunk. The chunks of a level must come in
  /// ascending order; a skipped one counts as empty.
  void add(std::size_t level, std::uint64_t chunk, const double* sums);

  /// The summed intensity of a region in one frame (`point`) of the latest chunk of level 0.
  double region_sum(std::size_t region, std::size_t point) const;

  /// Returns g2 at the lags below `length`.
  G2 g2(std::uint64_t length) const;

 private:
  using Points = std::array<double, 2 * channels>;  ///< The sums of the last two chunks.

  PixelBlocks blocks_;
  std::vector<std::uint32_t> first_of_cell_, block_of_cell_;
  std::vector<std::vector<Points>> points_;  ///< [level][block, and then static bin]
  std::vector<std::uint64_t> next_chunk_;
  /// The parts of PairSums, with a column for each level and lag.
  std::vector<double> products_, norms_, totals_;
};

}  // namespace scatterd
