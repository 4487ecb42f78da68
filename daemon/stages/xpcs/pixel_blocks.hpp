// How g2 is normalized, live and from files; docs/xpcs.md has the formulas.
#pragma once

#include "scatterd/sink.hpp"

namespace scatterd {

/// The pixels of the regions, each region cut into blocks, whose own g2 scatter about the region's.
struct PixelBlocks {
  explicit PixelBlocks(const Regions& regions);

  std::size_t regions() const { return first_block.size() - 1; }
  std::size_t count() const { return first_pixel.size() - 1; }
  std::size_t pixels_in(std::size_t region) const {
    return first_pixel[first_block[region + 1]] - first_pixel[first_block[region]];
  }

  std::vector<std::uint32_t> pixels;       ///< By label, and then ascending.
  std::vector<std::uint32_t> first_pixel;  ///< Of each block, in `pixels`; one more.
  std::vector<std::uint32_t> first_block;  ///< Of each region; one more.
};

struct G2 {
  std::vector<std::uint64_t> lags;
  std::vector<double> values, errors;  ///< [region][lag]
};

/// `products` are [block][column], sums over pixels and times of I(t) I(t - lag). `norms` are the same for
/// the sums of the pixels, with a row for each block and then for each region. `lags` has (column, lag).
G2 normalize(const PixelBlocks& blocks, const std::vector<double>& products, const std::vector<double>& norms,
             const std::vector<std::array<std::uint64_t, 2>>& lags);

/// [lag][region], as NXxpcs has it.
std::vector<double> by_lag(const std::vector<double>& by_region, std::size_t lags);

}  // namespace scatterd
