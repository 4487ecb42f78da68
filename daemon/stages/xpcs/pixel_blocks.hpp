// How g2 is normalized, live and from files; docs/reference/xpcs.md has the formulas.
#pragma once

#include "scatterd/sink.hpp"

namespace scatterd {

/// A block has at least so many pixels, unless its static bin is too small for that.
inline constexpr std::size_t least_block_pixels = 16;

/// The pixels of all regions, with each region cut into static bins, and each of those into blocks. The
/// spread of the blocks' g2 gives the standard error of the region's. A region that is not cut is one bin.
struct PixelBlocks {
  explicit PixelBlocks(const Regions& regions);

  std::size_t regions() const { return first_bin.size() - 1; }
  std::size_t bins() const { return first_block.size() - 1; }
  std::size_t count() const { return first_pixel.size() - 1; }
  /// Tables of sums have a row for each block, and then one for each static bin.
  std::size_t rows() const { return count() + bins(); }
  std::size_t first_pixel_of(std::size_t bin) const { return first_pixel[first_block[bin]]; }
  std::size_t pixels_in(std::size_t bin) const { return first_pixel_of(bin + 1) - first_pixel_of(bin); }

  bool is_cut;                             ///< The regions have static labels.
  std::vector<std::uint32_t> pixels;       ///< Sorted by region, then by static bin, and then by index.
  std::vector<std::uint32_t> first_pixel;  ///< Each block's start in `pixels`, and then the total.
  std::vector<std::uint32_t> first_block;  ///< Each static bin's first block, and then the total.
  std::vector<std::uint32_t> first_bin;    ///< Each region's first static bin, and then the total.
};

/// Gives each pixel's static bin, counted from 1 through all regions, and 0 outside them.
std::vector<std::uint32_t> static_map(const Regions& regions);

struct G2 {
  std::vector<std::uint64_t> lags;
  std::vector<double> values, errors;  ///< [region][lag]
  /// [block][lag]. The sum of deviation(lag) deviation(other lag) over a region's blocks is the covariance of
  /// its g2 at the two lags.
  std::vector<float> deviations;
};

/// What a correlator has summed over the times, with I a pixel and S the sum of several.
struct PairSums {
  const std::vector<double>& products;  ///< [block][column]: I(t) I(t - lag), summed over the pixels.
  const std::vector<double>& norms;     ///< [row][column]: S(t) S(t - lag).
  const std::vector<double>& totals;    ///< [static bin]: S(t).
};

/// Computes g2. `lags` lists the (column, lag) pairs to report.
G2 normalize(const PixelBlocks& blocks, const PairSums& sums,
             const std::vector<std::array<std::uint64_t, 2>>& lags);

/// The factor for a product of two pixels of a static bin that divides each by the bin's mean.
inline double static_weight(double pixels, double total) {
  return pixels > 1 && total > 0 ? pixels * pixels / (total * total) : 0;
}

/// What the `products` of some pixels would be if they had no memory. It is taken from the pairs of different
/// pixels alone, since a pixel's pairs with itself would pull the g2 of a small bin towards 1.
inline double uncorrelated_products(double pixels, double products, double norm) {
  return pixels > 1 ? (norm - products) / (pixels - 1) : 0;
}

/// Transposes [region][lag] to [lag][region], the order of NXxpcs.
std::vector<double> by_lag(const std::vector<double>& by_region, std::size_t lags);

}  // namespace scatterd
