#include "daemon/stages/sparse/curve_sums.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace scatterd {

CurveSums::CurveSums(const IntegrationConfig& config, const PixelMatrix& matrix, const PixelFactors& factors,
                     Dtype dtype, const PixelRule& rule)
    : config_(config),
      matrix_(matrix),
      factors_(factors),
      rule_(rule),
      is_signed_(with_type(dtype, []<class T>(T) { return std::is_signed_v<T>; })),
      width_(matrix.width(factors.shape)),
      least_variance_(config.poisson_floor ? 1 : 0),
      sums_(matrix.totals.size() + width_) {}

template <std::uint32_t width>
void CurveSums::add_with_width(std::span<const LitPixel> pixels) {
  const std::uint32_t* records = matrix_.records.data();
  // The stores to the sums could change any member for all that the compiler knows, so these are copied.
  const PixelRule rule = rule_;
  const double least_variance = least_variance_;
  const std::uint32_t sign = is_signed_ ? 0x80000000U : 0;
  Sums* const all_sums = sums_.data();
  for (const auto [index, bits] : pixels) {
    if (!rule.keeps(bits)) [[unlikely]] {
      take_out(index);
      continue;
    }
    const double count = static_cast<double>(std::int64_t{bits ^ sign} - sign);
    const Sums change{count, std::max(count, least_variance) - least_variance};
    const std::uint32_t* record = records + std::size_t{index} * (1 + width);
    Sums* sums = all_sums + record[0];
#pragma GCC unroll 8
    for (std::uint32_t k = 0; k < width; ++k) {
      const double weight = std::bit_cast<float>(record[1 + k]);
      sums[k] += Sums{weight, weight * weight} * change;
    }
  }
}

void CurveSums::add(std::span<const LitPixel> pixels) {
  static constexpr std::array by_width{&CurveSums::add_with_width<1>, &CurveSums::add_with_width<2>,
                                       &CurveSums::add_with_width<3>, &CurveSums::add_with_width<4>,
                                       &CurveSums::add_with_width<5>, &CurveSums::add_with_width<6>,
                                       &CurveSums::add_with_width<7>};
  static_assert(by_width.size() == PixelMatrix::most_width);
  (this->*by_width.at(width_ - 1))(pixels);
}

void CurveSums::prefetch(std::span<const LitPixel> pixels) const {
  for (const LitPixel& pixel : pixels) {
    const std::uint32_t* record = &matrix_.records[std::size_t{pixel.index} * (1 + width_)];
    __builtin_prefetch(record);
    __builtin_prefetch(record + width_);
  }
}

void CurveSums::add(const CurveSums& other) {
  for (std::size_t bin = 0; bin < sums_.size(); ++bin) sums_[bin] += other.sums_[bin];
  invalid_.resize(std::max(invalid_.size(), other.invalid_.size()));
  for (std::size_t bin = 0; bin < other.invalid_.size(); ++bin) invalid_[bin].add(other.invalid_[bin]);
}

void CurveSums::take_out(std::uint32_t pixel) {
  invalid_.resize(matrix_.totals.size());
  const std::uint32_t* record = &matrix_.records[std::size_t{pixel} * (1 + width_)];
  for (std::uint32_t k = 0; k < width_; ++k) {
    const auto weight = std::bit_cast<float>(record[1 + k]);
    if (weight != 0) invalid_[record[0] + k].add(weight, pixel, factors_);
  }
}

void CurveSums::finish(float monitor, float* arrays) const {
  const std::size_t bins = matrix_.totals.size();
  const bool has_errors = config_.errors != ErrorModel::none;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const PixelMatrix::BinTotals all = matrix_.totals[bin];
    PixelMatrix::BinTotals out = invalid_.empty() ? PixelMatrix::BinTotals() : invalid_[bin];
    if (out.pixels == all.pixels) out = all;  // The bin is empty, whatever the rounding of the two sums.
    const double signal = sums_[bin][0] - (all.dark - out.dark),
                 divisor = all.normalization - out.normalization;
    const double variance = has_errors ? sums_[bin][1] + least_variance_ * (all.squares - out.squares) : 0;
    const double normalization = divisor * monitor, scale = monitor == 0 ? no_value : 1 / normalization;
    const double intensity = divisor != 0 ? signal * scale : config_.empty;
    const double sigma = !has_errors ? 0 : divisor != 0 ? std::sqrt(variance) * scale : config_.empty;
    float* next = arrays + bin;
    for (const double number : {intensity, sigma, signal, variance, normalization, all.count - out.count})
      *std::exchange(next, next + bins) = static_cast<float>(number);
  }
}

}  // namespace scatterd
