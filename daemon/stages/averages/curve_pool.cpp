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

CurvePool::CurvePool(const Config& config, const PatternAxes& axes, std::uint64_t first_id)
    : config_(&config),
      axes_(&axes),
      reject_(axes.config.averages().reject),
      next_id_(first_id),
      value_sums_(config.values.size()) {}

std::size_t CurvePool::most_waiting(const PatternAxes& axes) {
  constexpr std::size_t most_bytes = 8 << 20,
                        bytes_per_bin = usual_arrays * sizeof(float) + 2 * sizeof(double);
  return std::clamp<std::size_t>(most_bytes / (axes.bins() * bytes_per_bin), 1, 1024);
}

void CurvePool::add(const SeriesResults& results, const ReducedFrame& frame) {
  if (frame.bad_monitor) {
    if (reject_ && !reference_) waiting_.emplace(frame.frame.id, std::nullopt);
    return take_waiting(false);
  }
  Exposure exposure{frame.frame.id, std::isnan(frame.frame.monitor) ? 1 : frame.frame.monitor,
                    frame.frame.values};
  exposure.values.resize(value_sums_.size(), no_value);
  for (std::size_t i = 0; i < usual_arrays; ++i)
    exposure.arrays.at(i) =
        results.column(axes_->config.name, pattern_arrays.at(i).published).cell<float>(frame.row);
  if (!reject_) return pool(exposure);
  if (reference_) return judge(exposure, probability(*reference_, compared(exposure)));
  waiting_.emplace(frame.frame.id, copy_of(std::move(exposure)));
  take_waiting(false);
}

void CurvePool::take_waiting(bool skips_gaps) {
  while (!waiting_.empty()) {
    auto& [id, held] = *waiting_.begin();
    if (!reference_ && !skips_gaps && id > next_id_ && waiting_.size() <= most_waiting(*axes_)) return;
    next_id_ = std::max(next_id_, id + 1);
    if (held && reference_) {
      judge(held->exposure, probability(*reference_, held->curve));
    } else if (held) {
      try_as_reference(std::move(*held));
    }
    waiting_.erase(waiting_.begin());
  }
}

void CurvePool::try_as_reference(Held held) {
  const auto& arrays = held.exposure.arrays;
  if (stride_ == 0) stride_ = stride_for(axes_->config, arrays[signal], arrays[variance]);
  const auto agrees = [&](const Held& earlier) {
    return probability(earlier.curve, held.curve) >= reject_.value().probability;
  };
  const std::size_t alike = std::ranges::find_if(held_, agrees) - held_.begin();
  const bool has_found = alike < held_.size();
  held_.push_back(std::move(held));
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

CurvePool::Held CurvePool::copy_of(Exposure exposure) const {
  ComparedCurve curve = compared(exposure);
  Held held{std::move(exposure), {}, std::move(curve)};
  held.numbers.reserve(usual_arrays * axes_->bins());
  for (std::span<const float>& array : held.exposure.arrays) {
    held.numbers.insert(held.numbers.end(), array.begin(), array.end());
    array = std::span(held.numbers).last(array.size());
  }
  return held;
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
  take_waiting(true);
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
