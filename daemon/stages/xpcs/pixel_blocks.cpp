#include "daemon/stages/xpcs/pixel_blocks.hpp"

#include <cmath>
#include <numeric>

#include "daemon/base/numbers.hpp"
#include "daemon/calibration/given_matrix.hpp"

namespace scatterd {
namespace {

constexpr std::size_t region_blocks = 32;

std::vector<std::uint32_t> first_bins(const Regions& regions) {
  std::vector<std::uint32_t> first(regions.count + 1, 1);
  for (std::size_t i = 0; i < regions.static_labels.size(); ++i)
    first[regions.labels[i]] = std::max(first[regions.labels[i]], regions.static_labels[i] + 1);
  first[0] = 0;
  std::partial_sum(first.begin(), first.end(), first.begin());
  return first;
}

/// A region's g2 at one lag, with a deviation for each of its blocks.
struct Estimate {
  double value = no_value, error = no_value;
  std::vector<double> deviations;
};

/// One lag of the sums.
struct LagColumn {
  double products(std::size_t block) const { return sums.products[block * columns + column]; }
  double norm(std::size_t row) const { return sums.norms[row * columns + column]; }
  double pixels(std::size_t block) const { return blocks.first_pixel[block + 1] - blocks.first_pixel[block]; }

  const PixelBlocks& blocks;
  const PairSums& sums;
  std::size_t columns, column;
};

Estimate of_whole_region(const LagColumn& lag, std::size_t region) {
  const PixelBlocks& blocks = lag.blocks;
  const std::size_t first = blocks.first_block[region], last = blocks.first_block[region + 1];
  Estimate estimate;
  double products = 0;
  std::vector<double> of_blocks;
  for (std::size_t block = first; block < last; ++block) {
    products += lag.products(block);
    if (lag.norm(block) > 0) of_blocks.push_back(lag.pixels(block) * lag.products(block) / lag.norm(block));
  }
  if (const double norm = lag.norm(blocks.count() + region); norm > 0)
    estimate.value = static_cast<double>(blocks.pixels_in(region)) * products / norm;
  if (of_blocks.size() < 2) return estimate;
  const auto count = static_cast<double>(of_blocks.size());
  const double mean = std::reduce(of_blocks.begin(), of_blocks.end()) / count;
  double squares = 0;
  for (const double value : of_blocks) squares += (value - mean) * (value - mean);
  estimate.error = std::sqrt(squares / (count - 1) / count);
  const double scale = 1 / std::sqrt((count - 1) * count);
  for (std::size_t block = first, taken = 0; block < last; ++block)
    estimate.deviations.push_back(lag.norm(block) > 0 ? scale * (of_blocks[taken++] - mean) : 0);
  return estimate;
}

/// Blocks are compared only within their static bin, so a rate that changes across the region is not taken
/// for noise.
Estimate of_cut_region(const LagColumn& lag, std::size_t region) {
  const PixelBlocks& blocks = lag.blocks;
  const std::size_t first = blocks.first_bin[region], last = blocks.first_bin[region + 1];
  const auto weight_of = [&](std::size_t bin) {
    return static_weight(static_cast<double>(blocks.pixels_in(bin)), lag.sums.totals[bin]);
  };
  double correlated = 0, uncorrelated = 0;
  for (std::size_t bin = first; bin < last; ++bin) {
    double products = 0;
    for (std::size_t block = blocks.first_block[bin]; block < blocks.first_block[bin + 1]; ++block)
      products += lag.products(block);
    correlated += weight_of(bin) * products;
    uncorrelated += weight_of(bin) * uncorrelated_products(static_cast<double>(blocks.pixels_in(bin)),
                                                           products, lag.norm(blocks.count() + bin));
  }
  if (!(uncorrelated > 0)) return {};
  Estimate estimate{.value = correlated / uncorrelated};
  std::vector<double>& all = estimate.deviations;
  for (std::size_t bin = first; bin < last; ++bin) {
    const std::size_t start = all.size();
    for (std::size_t block = blocks.first_block[bin]; block < blocks.first_block[bin + 1]; ++block) {
      const double expected = uncorrelated_products(lag.pixels(block), lag.products(block), lag.norm(block));
      all.push_back(weight_of(bin) * (lag.products(block) - estimate.value * expected) / uncorrelated);
    }
    const std::span own = std::span(all).subspan(start);
    const auto count = static_cast<double>(own.size());
    const double mean = std::reduce(own.begin(), own.end()) / count;
    const double scale = count > 1 ? std::sqrt(count / (count - 1)) : 0;
    for (double& deviation : own) deviation = scale * (deviation - mean);
  }
  if (all.size() > last - first)
    estimate.error = std::sqrt(std::inner_product(all.begin(), all.end(), all.begin(), 0.0));
  return estimate;
}

}  // namespace

std::vector<std::uint32_t> static_map(const Regions& regions) {
  const std::vector<std::uint32_t> first = first_bins(regions);
  std::vector<std::uint32_t> map = regions.labels;
  for (std::size_t i = 0; i < regions.static_labels.size(); ++i) {
    if (map[i] != 0) map[i] = first[map[i] - 1] + regions.static_labels[i] + 1;
  }
  return map;
}

PixelBlocks::PixelBlocks(const Regions& regions)
    : is_cut(!regions.static_labels.empty()), first_pixel{0}, first_block{0}, first_bin(first_bins(regions)) {
  Matrix by_bin = matrix_of_labels(static_map(regions));
  by_bin.offsets.resize(first_bin.back() + 1, by_bin.offsets.back());
  pixels = std::move(by_bin.pixels);
  for (std::size_t region = 0; region < regions.count; ++region) {
    const std::size_t most =
        std::max<std::size_t>(2, divide_up(region_blocks, first_bin[region + 1] - first_bin[region]));
    for (std::size_t bin = first_bin[region]; bin < first_bin[region + 1]; ++bin) {
      const std::size_t first = by_bin.offsets[bin], size = by_bin.offsets[bin + 1] - first;
      // A static bin needs two blocks for its share of the error, also after it has lost a hot pixel.
      const std::size_t least = is_cut && size >= least_block_pixels ? 2 : 1;
      const std::size_t blocks = std::clamp(size / least_block_pixels, least, most);
      for (std::size_t block = 1; block <= blocks; ++block)
        first_pixel.push_back(to_u32(first + size * block / blocks));
      first_block.push_back(to_u32(count()));
    }
  }
}

G2 normalize(const PixelBlocks& blocks, const PairSums& sums,
             const std::vector<std::array<std::uint64_t, 2>>& lags) {
  G2 g2{.deviations = std::vector<float>(blocks.count() * lags.size())};
  for (const auto& [column, lag] : lags) g2.lags.push_back(lag);
  for (std::size_t region = 0; region < blocks.regions(); ++region) {
    const std::size_t first_block = blocks.first_block[blocks.first_bin[region]];
    for (std::size_t i = 0; i < lags.size(); ++i) {
      const LagColumn lag{blocks, sums, sums.products.size() / blocks.count(), lags[i][0]};
      const Estimate estimate = blocks.is_cut ? of_cut_region(lag, region) : of_whole_region(lag, region);
      g2.values.push_back(estimate.value);
      g2.errors.push_back(estimate.error);
      for (std::size_t block = 0; block < estimate.deviations.size(); ++block)
        g2.deviations[(first_block + block) * lags.size() + i] =
            static_cast<float>(estimate.deviations[block]);
    }
  }
  return g2;
}

std::vector<double> by_lag(const std::vector<double>& by_region, std::size_t lags) {
  std::vector<double> transposed(by_region.size());
  for (std::size_t i = 0; i < transposed.size(); ++i)
    transposed[i % lags * (transposed.size() / lags) + i / lags] = by_region[i];
  return transposed;
}

}  // namespace scatterd
