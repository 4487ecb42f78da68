#include "daemon/stages/integrate/csc.hpp"

#include <algorithm>
#include <bit>

namespace scatterd {

PixelMatrix pixel_matrix(const Matrix& matrix, const PixelFactors& factors) {
  const auto each_entry = [&](auto take) {
    for (std::uint32_t bin = 0; bin < matrix.bins(); ++bin) {
      for (std::size_t i = matrix.offsets[bin]; i < matrix.offsets[bin + 1]; ++i) {
        const std::uint32_t pixel = matrix.pixels[i];
        if (matrix.weights[i] != 0 && factors.normalization[pixel] != 0) take(bin, pixel, matrix.weights[i]);
      }
    }
  };
  constexpr std::uint32_t no_bin = ~0U;
  std::vector<std::uint32_t> first_bins(factors.shape.pixels(), no_bin);
  std::size_t width = 1;
  each_entry([&](std::uint32_t bin, std::uint32_t pixel, float /*weight*/) {
    if (first_bins[pixel] == no_bin) first_bins[pixel] = bin;
    width = std::max<std::size_t>(width, bin - first_bins[pixel] + 1);
  });
  if (width > PixelMatrix::most_width) return {};

  PixelMatrix by_pixel{std::vector<std::uint32_t>(first_bins.size() * (1 + width)),
                       std::vector<PixelMatrix::BinTotals>(matrix.bins())};
  each_entry([&](std::uint32_t bin, std::uint32_t pixel, float weight) {
    std::uint32_t* record = &by_pixel.records[pixel * (1 + width)];
    record[0] = first_bins[pixel];
    record[1 + bin - record[0]] = std::bit_cast<std::uint32_t>(weight);
    by_pixel.totals[bin].add(weight, pixel, factors);
  });
  return by_pixel;
}

}  // namespace scatterd
