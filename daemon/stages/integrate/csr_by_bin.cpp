#include "daemon/stages/integrate/csr_by_bin.hpp"

#include <algorithm>
#include <bit>

#include "daemon/base/numbers.hpp"
#include "daemon/base/parallel.hpp"

namespace scatterd {

ByBinMatrix by_bin_matrix(const Matrix& matrix, const PixelFactors& factors, const Tuning& tuning) {
  constexpr std::size_t usual_steps = 16;
  const std::size_t lanes = tuning.row_lanes, bins = matrix.bins();
  const std::size_t ways = std::min(lanes, std::bit_ceil(matrix.pixels.size() / bins / usual_steps));
  const auto steps_of = [&](std::size_t bin) {
    return divide_up(matrix.offsets[bin + 1] - matrix.offsets[bin], ways);
  };
  ByBinMatrix result{.sizes = {to_u32(bins), to_u32(ways)},
                     .first_steps = {0},
                     .radial = matrix.radial,
                     .azimuthal = matrix.azimuthal};
  for (std::size_t first = 0; first < bins; first += lanes / ways) {
    std::size_t steps = 0;
    for (std::size_t bin = first; bin < std::min(bins, first + lanes / ways); ++bin)
      steps = std::max(steps, steps_of(bin));
    result.first_steps.push_back(to_u32(result.first_steps.back() + (steps | 1)));
  }

  const std::size_t size = result.first_steps.back() * lanes;
  result.pixels.resize(size, ByBinMatrix::no_pixel);
  result.entries.resize(size, 1);
  if (!factors.dark.empty() ||
      std::ranges::any_of(matrix.weights, [](float weight) { return weight != 0 && weight != 1; }))
    result.extras.resize(size);
  parallel_for(bins, [&](std::size_t bin) {
    const std::size_t group = bin * ways / lanes, first = result.first_steps[group] * lanes;
    const std::size_t group_steps = result.first_steps[group + 1] - result.first_steps[group];
    const std::size_t steps = steps_of(bin);
    for (std::size_t i = matrix.offsets[bin], place = 0; i < matrix.offsets[bin + 1]; ++i, ++place) {
      const std::uint32_t pixel = matrix.pixels[i];
      if (matrix.weights[i] == 0 || factors.normalization[pixel] == 0) continue;
      const std::size_t lane = bin * ways % lanes + place / steps, step = place % steps;
      result.pixels[first + lane * group_steps + step] = pixel;
      result.entries[first + step * lanes + lane] = factors.normalization[pixel];
      if (!result.extras.empty())
        result.extras[first + step * lanes + lane] = {matrix.weights[i],
                                                      factors.dark.empty() ? 0 : factors.dark[pixel]};
    }
  });

  result.bin_of_pixel.assign(factors.shape.pixels(), to_u32(bins));
  std::vector<float> largest(factors.shape.pixels());
  for (std::uint32_t bin = 0; bin < bins; ++bin) {
    for (std::size_t i = matrix.offsets[bin]; i < matrix.offsets[bin + 1]; ++i) {
      const std::uint32_t pixel = matrix.pixels[i];
      if (matrix.weights[i] <= largest[pixel] || factors.normalization[pixel] == 0) continue;
      largest[pixel] = matrix.weights[i];
      result.bin_of_pixel[pixel] = bin;
    }
  }
  return result;
}

}  // namespace scatterd
