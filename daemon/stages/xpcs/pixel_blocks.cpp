#include "daemon/stages/xpcs/pixel_blocks.hpp"

#include <cmath>
#include <numeric>

#include "daemon/base/numbers.hpp"
#include "daemon/calibration/given_matrix.hpp"

namespace scatterd {
namespace {

constexpr std::size_t most_blocks = 32, least_block_pixels = 16;

double standard_error(const std::vector<double>& values) {
  if (values.size() < 2) return no_value;
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (count - 1) / count);
}

}  // namespace

PixelBlocks::PixelBlocks(const Regions& regions) : first_pixel{0}, first_block{0} {
  Matrix by_label = matrix_of_labels(regions.labels);
  by_label.offsets.resize(regions.count + 1, by_label.offsets.back());
  pixels = std::move(by_label.pixels);
  for (std::size_t region = 0; region < regions.count; ++region) {
    const std::size_t first = by_label.offsets[region], size = by_label.offsets[region + 1] - first;
    const std::size_t blocks = std::clamp<std::size_t>(size / least_block_pixels, 1, most_blocks);
    for (std::size_t block = 1; block <= blocks; ++block)
      first_pixel.push_back(to_u32(first + size * block / blocks));
    first_block.push_back(to_u32(count()));
  }
}

G2 normalize(const PixelBlocks& blocks, const std::vector<double>& products, const std::vector<double>& norms,
             const std::vector<std::array<std::uint64_t, 2>>& lags) {
  const std::size_t columns = products.size() / blocks.count();
  G2 g2;
  for (const auto& [column, lag] : lags) g2.lags.push_back(lag);
  std::vector<double> of_blocks;
  for (std::size_t region = 0; region < blocks.regions(); ++region) {
    for (const auto& [column, lag] : lags) {
      double sum = 0;
      of_blocks.clear();
      for (std::size_t block = blocks.first_block[region]; block < blocks.first_block[region + 1]; ++block) {
        const std::size_t at = block * columns + column;
        sum += products[at];
        if (norms[at] > 0)
          of_blocks.push_back((blocks.first_pixel[block + 1] - blocks.first_pixel[block]) * products[at] /
                              norms[at]);
      }
      const double norm = norms[(blocks.count() + region) * columns + column];
      g2.values.push_back(norm > 0 ? static_cast<double>(blocks.pixels_in(region)) * sum / norm : no_value);
      g2.errors.push_back(standard_error(of_blocks));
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
