// How g2 is normalized, live and from files; docs/xpcs.md has the formulas.
#pragma once

#include "scatterd/sink.hpp"

namespace scatterd {

/// The pixels of all regions, with each region cut into blocks. The spread of the blocks' g2 gives the
/// standard error of the region's.
struct PixelBlocks {
  explicit PixelBlocks(const Regions& regions);

  std::size_t regions() const { return first_block.size() - 1; }
  std::size_t count() const { return first_pixel.size() - 1; }
  std::size_t pixels_in(std::size_t region) const {
    return first_pixel[first_block[region + 1]] - first_pixel[first_block[region]];
  }

  std::vector<std::uint32_t> pixels;       ///< Sorted by label, and then by index.
  std::vector<std::uint32_t> first_pixel;  ///< Each block's start in `pixels`, and then the total.
  std::vector<std::uint32_t> first_block;  ///< Each region's first block, and then the total.
};

struct G2 {
  std::vector<std::uint64_t> lags;
  std::vector<double> values, errors;  ///< [region][lag]
};

/// Computes g2. `products` is [block][column], and holds I(t) I(t - lag) summed over pixels and times.
/// `norms` holds S(t) S(t - lag) summed over times, where S is the sum of the pixels; it has a row for each
/// block and then one for each region. `lags` lists the (column, lag) pairs to report.
G2 normalize(const PixelBlocks& blocks, const std::vector<double>& products, const std::vector<double>& norms,
             const std::vector<std::array<std::uint64_t, 2>>& lags);

/// Transposes [region][lag] to [lag][region], the order of NXxpcs.
std::vector<double> by_lag(const std::vector<double>& by_region, std::size_t lags);

}  // namespace scatterd
