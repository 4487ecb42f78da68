#include "daemon/stages/averages/curve_pool.hpp"

#include <cmath>
#include <numeric>

#include "daemon/stages/background/factors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t most_held = 8;

/// Gives a distance between bins at which they share no pixel. With Poisson errors, the sums say how many
/// bins a pixel covers.
std::size_t stride_for(const IntegrationConfig& config, std::span<const float> signal,
                       std::span<const float> variance) {
  if (config.binning.split == Split::no || !config.needs_geometry()) return 1;
  const double overlap =
      std::reduce(signal.begin(), signal.end(), 0.0) / std::reduce(variance.begin(), variance.end(), 0.0);
  const bool is_known = config.errors == ErrorModel::poisson && overlap > 1 && overlap < 100;
  return is_known ? static_cast<std::size_t>(std::ceil(overlap + 0.5)) : 2;
}

}  // namespace

CurvePool::CurvePool(const Config& config, const PatternAxes& axes)
    : config_(&config),
      axes_(&axes),
      reject_(axes.config.averages().reject),
      value_sums_(config.values.size()) {}

void CurvePool::add(const SeriesResults& results, const ReducedFrame& frame) {
  if (frame.bad_monitor) return;
  Exposure exposure{frame.frame.id, std::isnan(frame.frame.monitor) ? 1 : frame.frame.monitor,
                    frame.frame.values};
  exposure.values.resize(value_sums_.size(), no_value);
  for (std::size_t i = 0; i < usual_arrays; ++i)
    exposure.arrays.at(i) =
        results.column(axes_->config.name, pattern_arrays.at(i).published).cell<float>(frame.row);
  if (!reject_) return pool(exposure);
  if (stride_ == 0) stride_ = stride_for(axes_->config, exposure.arrays[signal], exposure.arrays[variance]);
  ComparedCurve curve = compared(exposure);
  if (reference_) return judge(exposure, probability(*reference_, curve));
  const auto agrees = [&](const Held& held) {
    return probability(held.curve, curve) >= reject_->probability;
  };
  const std::size_t alike = std::ranges::find_if(held_, agrees) - held_.begin();
  const bool has_found = alike < held_.size();
  hold(std::move(exposure), std::move(curve));
  if (has_found || held_.size() == most_held) choose_reference(has_found ? alike : 0);
}

ComparedCurve CurvePool::compared(const Exposure& exposure) const {
  const auto value_of = [&](std::size_t index) { return exposure.values[index]; };
  const auto& background = axes_->config.background;
  const double own = background ? Factors(*config_, *background).of(value_of).own : 1,
               factor = std::isnan(own) ? 1 : own;
  const std::array range = reject_.value().range.value_or(std::array{-HUGE_VAL, HUGE_VAL});
  ComparedCurve curve;
  for (std::size_t bin = 0; bin < axes_->bins(); ++bin) {
    if (const double x = axes_->radial[bin % axes_->radial.size()]; x < range[0] || x > range[1]) continue;
    curve.intensity.push_back(exposure.arrays[count][bin] == 0 ? no_value
                                                               : factor * exposure.arrays[intensity][bin]);
    curve.variance.push_back(std::pow(factor * exposure.arrays[sigma][bin], 2));
  }
  return curve;
}

double CurvePool::probability(const ComparedCurve& one, const ComparedCurve& other) const {
  return probability_of_difference(reject_.value().test, one, other, stride_);
}

void CurvePool::hold(Exposure exposure, ComparedCurve curve) {
  Held& held = held_.emplace_back(Held{std::move(exposure), {}, std::move(curve)});
  held.numbers.reserve(usual_arrays * axes_->bins());
  for (std::span<const float>& array : held.exposure.arrays) {
    held.numbers.insert(held.numbers.end(), array.begin(), array.end());
    array = std::span(held.numbers).last(array.size());
  }
}

void CurvePool::choose_reference(std::size_t index) {
  const ComparedCurve& reference = reference_.emplace(held_[index].curve);
  for (const Held& held : held_)
    judge(held.exposure, &held == &held_[index] ? 1 : probability(reference, held.curve));
  held_.clear();
}

void CurvePool::judge(const Exposure& exposure, double probability) {
  judgements_.push_back({exposure.id, probability, probability < reject_.value().probability});
  if (!judgements_.back().is_left_out) pool(exposure);
}

void CurvePool::pool(const Exposure& exposure) {
  ++frames_;
  for (const Array array : {signal, variance, normalization, count}) {
    const std::span<const float> numbers = exposure.arrays[array];
    std::vector<double>& sums = sums_[array];
    sums.resize(numbers.size());
    for (std::size_t bin = 0; bin < numbers.size(); ++bin) sums[bin] += numbers[bin];
  }
  monitor_sum_ += exposure.monitor;
  for (std::size_t i = 0; i < value_sums_.size(); ++i)
    value_sums_[i] += exposure.monitor * exposure.values[i];
}

void CurvePool::finish() {
  if (!held_.empty()) choose_reference(0);
}

CurvePool::Arrays CurvePool::pooled() const {
  Arrays arrays = sums_;
  const IntegrationConfig& config = axes_->config;
  for (std::size_t bin = 0; bin < arrays[signal].size(); ++bin) {
    const double divisor = arrays[normalization][bin];
    arrays[intensity].push_back(divisor == 0 ? config.empty : arrays[signal][bin] / divisor);
    arrays[sigma].push_back(config.errors == ErrorModel::none ? 0
                            : divisor == 0                    ? config.empty
                                                              : std::sqrt(arrays[variance][bin]) / divisor);
  }
  return arrays;
}

std::vector<double> CurvePool::values() const {
  std::vector<double> means = value_sums_;
  for (double& mean : means) mean /= monitor_sum_;
  return means;
}

}  // namespace scatterd
