#include "daemon/stages/tomography/sinogram.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/stages/curve_batch.hpp"

namespace scatterd {
namespace {

/// The noise is taken from one cell in so many, which is enough for its mean and keeps up with any detector.
constexpr std::size_t cells_for_one_noise = 7;

}  // namespace

const PatternAxes& reconstructed_axes(const Config& config, const ReductionInfo& description) {
  const auto integration =
      std::ranges::find(config.integrations, config.tomography.value().integration, &IntegrationConfig::name);
  return description.patterns.at(integration - config.integrations.begin());
}

CurveColumns::CurveColumns(const SeriesResults& results) {
  const Config& config = *results.series->config;
  const IntegrationConfig& integration = *std::ranges::find(
      config.integrations, config.tomography.value().integration, &IntegrationConfig::name);
  const std::string group = integration.background ? subtracted_group(integration.name) : integration.name;
  intensity = results.column(group, "intensity");
  sigma = results.column(group, "sigma");
  count = results.column(integration.name, "count");
  sum_signal = results.column(integration.name, "sum_signal");
  sum_variance = results.column(integration.name, "sum_variance");
  has_errors = integration.errors != ErrorModel::none;
}

Sinogram::Sinogram(std::size_t lines, std::size_t points, std::size_t bins)
    : points_(points),
      bins_(bins),
      lines_(lines),
      is_shared_(lines),
      means_(lines * points, no_value),
      has_bin_(bins),
      noise_sums_(bins) {}

std::span<float> Sinogram::claim(std::size_t cell, double mean) {
  const std::size_t index = cell / points_;
  std::shared_ptr<float[]>& line = lines_[index];
  if (!line || is_shared_[index]) {
    std::shared_ptr<float[]> own = std::make_shared_for_overwrite<float[]>(points_ * bins_);
    for (std::size_t point = 0; line && point < points_; ++point) {
      if (!std::isnan(means_[index * points_ + point]))
        std::copy_n(line.get() + point * bins_, bins_, own.get() + point * bins_);
    }
    line = std::move(own);
    is_shared_[index] = false;
  }
  means_[cell] = mean;
  return {line.get() + cell % points_ * bins_, bins_};
}

void Sinogram::put(std::size_t cell, const CurveColumns& curves, std::size_t row) {
  const std::span<const float> intensity = curves.intensity.cell<float>(row),
                               count = curves.count.cell<float>(row);
  const auto has_number = [&](std::size_t bin) { return count[bin] != 0 && std::isfinite(intensity[bin]); };
  std::size_t first = 0;
  while (first < bins_ && !has_number(first)) ++first;
  if (first == bins_) return remove(cell);
  const std::span<float> curve = claim(cell, 0);
  std::uint8_t* const has_bin = has_bin_.data();
  float latest = intensity[first];
  double sum = 0;
  for (std::size_t bin = 0; bin < curve.size(); ++bin) {
    if (has_number(bin)) {
      latest = intensity[bin];
      has_bin[bin] = 1;
    }
    curve[bin] = latest;
    sum += latest;
  }
  means_[cell] = sum / static_cast<double>(bins_);
  if (curves.has_errors && cell % cells_for_one_noise == 0) add_noise(curves, row, std::abs(means_[cell]));
}

void Sinogram::add_noise(const CurveColumns& curves, std::size_t row, double weight) {
  const std::span<const float> sigma = curves.sigma.cell<float>(row), count = curves.count.cell<float>(row),
                               signal = curves.sum_signal.cell<float>(row),
                               variance = curves.sum_variance.cell<float>(row);
  for (std::size_t bin = 0; bin < bins_; ++bin) {
    if (count[bin] == 0 || !std::isfinite(sigma[bin])) continue;
    noise_sums_[bin].variance += weight * sigma[bin] * sigma[bin];
    noise_sums_[bin].sum_signal += weight * signal[bin];
    noise_sums_[bin].sum_variance += weight * variance[bin];
  }
  noise_weight_ += weight;
}

Sinogram::Noise Sinogram::noise(std::size_t bin) const {
  if (noise_weight_ == 0) return {};
  const Noise& sums = noise_sums_[bin];
  return {sums.variance / noise_weight_, sums.sum_signal / noise_weight_, sums.sum_variance / noise_weight_};
}

Sinogram Sinogram::snapshot() {
  is_shared_.assign(lines_.size(), true);
  return *this;
}

}  // namespace scatterd
