#include "daemon/stages/xpcs/lag_sums.hpp"

#include <numeric>

namespace scatterd {

LagSums::LagSums(const Regions& regions, std::size_t levels) : blocks_(regions), points_(levels) {
  constexpr std::uint32_t cell_pixels = 1024;
  for (std::uint32_t block = 0; block < blocks_.count(); ++block) {
    for (std::uint32_t first = blocks_.first_pixel[block]; first < blocks_.first_pixel[block + 1];
         first += cell_pixels) {
      first_of_cell_.push_back(first);
      block_of_cell_.push_back(block);
    }
  }
  first_of_cell_.push_back(blocks_.first_pixel.back());
  clear();
}

void LagSums::clear() {
  const std::size_t rows = blocks_.rows();
  for (std::vector<Points>& level : points_) level.assign(rows, {});
  next_chunk_.assign(points_.size(), 0);
  products_.assign(blocks_.count() * points_.size() * channels, 0);
  norms_.assign(rows * points_.size() * channels, 0);
  totals_.assign(blocks_.bins(), 0);
}

void LagSums::add(std::size_t level, std::uint64_t chunk, const double* sums) {
  std::vector<Points>& rows = points_[level];
  const auto column_of = [&](std::size_t row) { return (row * points_.size() + level) * channels; };
  for (Points& row : rows) {
    for (std::size_t i = 0; i < channels; ++i) {
      row[i] = chunk == next_chunk_[level] ? row[channels + i] : 0;
      row[channels + i] = 0;
    }
  }
  next_chunk_[level] = chunk + 1;
  for (const std::uint32_t block : block_of_cell_) {
    for (std::size_t i = 0; i < channels; ++i) {
      products_[column_of(block) + i] += sums[i];
      rows[block][channels + i] += sums[channels + i];
    }
    sums += 2 * channels;
  }
  for (std::size_t bin = 0; bin < blocks_.bins(); ++bin) {
    Points& of_bin = rows[blocks_.count() + bin];
    for (std::size_t block = blocks_.first_block[bin]; block < blocks_.first_block[bin + 1]; ++block) {
      for (std::size_t i = channels; i < 2 * channels; ++i) of_bin[i] += rows[block][i];
    }
    if (level == 0) totals_[bin] += std::reduce(of_bin.begin() + channels, of_bin.end());
  }
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const Points& points = rows[row];
    std::array<double, channels> norms{};  // longest lag first, so that the loop vectorizes
    for (std::size_t i = channels; i < 2 * channels; ++i) {
      for (std::size_t lag = 0; lag < channels; ++lag)
        norms[lag] += points[i] * points[i + 1 - channels + lag];
    }
    for (std::size_t lag = 0; lag < channels; ++lag)
      norms_[column_of(row) + lag] += norms[channels - 1 - lag];
  }
}

double LagSums::region_sum(std::size_t region, std::size_t point) const {
  double sum = 0;
  for (std::size_t bin = blocks_.first_bin[region]; bin < blocks_.first_bin[region + 1]; ++bin)
    sum += points_[0][blocks_.count() + bin].at(channels + point);
  return sum;
}

G2 LagSums::g2(std::uint64_t length) const {
  std::vector<std::array<std::uint64_t, 2>> lags;
  for (std::uint64_t level = 0; level < points_.size(); ++level) {
    for (std::uint64_t lag = level == 0 ? 1 : channels / 2; lag < channels && lag << level < length; ++lag) {
      lags.push_back({level * channels + lag, lag << level});
    }
  }
  return normalize(blocks_, {products_, norms_, totals_}, lags);
}

}  // namespace scatterd
