// The points of g2 share their frames, so their errors are correlated, and the usual errors of least squares
// would be several times too small. Instead each block's deviation from the region's g2 is carried through
// the fit, to first order, and the parameters' errors are the spread of what comes out.
#include "daemon/stages/xpcs/decay_fit.hpp"

#include <bit>
#include <cmath>
#include <numeric>
#include <valarray>

#include "daemon/base/least_squares.hpp"

namespace scatterd {
namespace {

using Points = std::valarray<double>;  ///< A number for each point of a curve.

constexpr std::size_t least_points = 8, least_freedom = 3;
/// The exponent 2 (rate time)^stretch must be at most the one at the first lag, and reach the other at the
/// last.
constexpr double most_first_exponent = 2, least_last_exponent = 1;
constexpr double least_stretch = 0.1, most_stretch = 4, most_relative_error = 1.0 / 3;

/// One region's g2, as it is fitted.
struct Curve {
  Points lags, values, weights;    ///< A weight is one over the error.
  std::vector<Points> deviations;  ///< Those of each block, times the weights.
  std::size_t freedom = 0;         ///< The degrees of freedom of the deviations.
};

struct Decay {
  double baseline = 0, contrast = 0, rate = 0, stretch = 1;

  Points exponents(const Points& lags) const {
    return stretch == 1 ? Points(2 * rate * lags) : Points(2.0 * std::pow(rate * lags, stretch));
  }
};

double dot(const Points& a, const Points& b) {
  return std::inner_product(std::begin(a), std::end(a), std::begin(b), 0.0);
}

/// Gives the indices of the usable lags, in groups of those that are one lag of the multi-tau scheme. So the
/// many long lags of a stored file do not outweigh the short ones. Lag 0 has the shot noise, and is left out.
std::vector<std::vector<std::size_t>> grouped_lags(const G2& g2, std::size_t region) {
  std::vector<std::vector<std::size_t>> groups;
  std::uint64_t group_end = 0;
  for (std::size_t i = 0, at = region * g2.lags.size(); i < g2.lags.size(); ++i, ++at) {
    const std::uint64_t lag = g2.lags[i];
    if (lag == 0 || !std::isfinite(g2.values[at] + g2.errors[at])) continue;
    if (lag >= group_end) groups.emplace_back();
    groups.back().push_back(i);
    const std::uint64_t width = std::max<std::uint64_t>(1, std::bit_floor(lag) / 8);
    group_end = (lag / width + 1) * width;
  }
  return groups;
}

/// Each variance is averaged with its neighbours', since a weight that shares a point's noise biases the fit.
Points weights_for(const Points& variances) {
  constexpr std::size_t reach = 4;
  constexpr double least_error = 1e-6;  // The live products are summed in single precision.
  Points weights(variances.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::size_t first = i - std::min(i, reach), last = std::min(weights.size(), i + reach + 1);
    const double mean = std::reduce(std::begin(variances) + first, std::begin(variances) + last) /
                        static_cast<double>(last - first);
    weights[i] = 1 / std::max(std::sqrt(mean), least_error);
  }
  return weights;
}

Curve curve_of(const G2& g2, const PixelBlocks& blocks, std::size_t region) {
  const std::vector<std::vector<std::size_t>> groups = grouped_lags(g2, region);
  const auto means = [&](const auto& table, std::size_t row) {
    Points points(groups.size());
    for (std::size_t point = 0; point < groups.size(); ++point) {
      for (const std::size_t i : groups[point])
        points[point] += static_cast<double>(table[row * g2.lags.size() + i]);
      points[point] /= static_cast<double>(groups[point].size());
    }
    return points;
  };
  Curve curve;
  curve.lags = means(g2.lags, 0);
  curve.values = means(g2.values, region);
  const std::size_t first = blocks.first_bin[region], last = blocks.first_bin[region + 1];
  Points variances(groups.size());
  for (std::size_t block = blocks.first_block[first]; block < blocks.first_block[last]; ++block) {
    const Points& deviation = curve.deviations.emplace_back(means(g2.deviations, block));
    variances += deviation * deviation;
  }
  curve.weights = weights_for(variances);
  for (Points& deviation : curve.deviations) deviation *= curve.weights;
  curve.freedom = curve.deviations.size() - (last - first);
  return curve;
}

/// `columns` are the weighted derivatives of a model by its parameters. A linear fit gives the parameter
/// `own` as the dot product of this result with the weighted points.
Points influence_on(std::size_t own, std::vector<Points> columns) {
  std::swap(columns[own], columns.back());
  for (std::size_t i = 0; i + 1 < columns.size(); ++i) {
    for (std::size_t later = i + 1; later < columns.size(); ++later)
      columns[later] -= dot(columns[later], columns[i]) / dot(columns[i], columns[i]) * columns[i];
  }
  return columns.back() / dot(columns.back(), columns.back());
}

double error_of(const Points& influence, const Curve& curve) {
  double variance = 0;
  for (const Points& deviation : curve.deviations) variance += std::pow(dot(influence, deviation), 2);
  return std::sqrt(variance);
}

/// The multiple of its error that chance gives a value once in 100,000 tries, after Student's distribution.
double significant_multiple(std::size_t freedom) {
  constexpr double normal_multiple = 4.3;
  const auto count = static_cast<double>(freedom);
  return std::sqrt(count * std::expm1(normal_multiple * normal_multiple / (count - 0.5)));
}

/// Tries rates from well below the lags to well above them, with the best contrast and baseline for each.
/// Gives nothing if even the best has no significant contrast.
std::optional<Decay> first_guess(const Curve& curve, std::optional<double> baseline) {
  constexpr double step = 1.5;
  const Points& weights = curve.weights;
  const Points values = weights * (curve.values - baseline.value_or(0));
  const double slowest = 0.02 / curve.lags.max(), fastest = 3 / curve.lags.min();
  Decay best;
  Points best_influence;
  double best_gain = 0;
  for (int i = 0; slowest * std::pow(step, i) < fastest; ++i) {
    Decay decay{.rate = slowest * std::pow(step, i)};
    const Points shape = weights * std::exp(-decay.exponents(curve.lags));
    const Points influence = influence_on(0, baseline ? std::vector{shape} : std::vector{shape, weights});
    decay.contrast = dot(influence, values);
    decay.baseline = baseline.value_or(dot(weights, values - decay.contrast * shape) / dot(weights, weights));
    // The square of this is what the decay takes off chi2.
    const double gain = decay.contrast / std::sqrt(dot(influence, influence));
    if (gain > best_gain) std::tie(best, best_influence, best_gain) = std::tie(decay, influence, gain);
  }
  // The gain is the contrast over its usual error, which guards against blocks that are all alike.
  if (best_gain < 1 || best.contrast < significant_multiple(curve.freedom) * error_of(best_influence, curve))
    return std::nullopt;
  return best;
}

DecayFit with_errors(const Decay& decay, const Curve& curve, const DecayFitConfig& config, double squares) {
  const Points exponents = decay.exponents(curve.lags), shape = curve.weights * std::exp(-exponents);
  const Points slope = -decay.contrast * shape * exponents;
  std::vector<Points> columns{slope * (decay.stretch / decay.rate), shape};
  std::vector errors{&DecayFit::rate_error, &DecayFit::contrast_error};
  if (!config.baseline) {
    columns.push_back(curve.weights);
    errors.push_back(&DecayFit::baseline_error);
  }
  if (config.model == DecayModel::stretched) {
    columns.emplace_back(slope * std::log(decay.rate * curve.lags));
    errors.push_back(&DecayFit::stretch_error);
  }
  DecayFit fit{.rate = decay.rate,
               .contrast = decay.contrast,
               .baseline = decay.baseline,
               .stretch = decay.stretch,
               .baseline_error = 0,
               .stretch_error = 0,
               .chi2 = squares / static_cast<double>(curve.lags.size() - columns.size())};
  for (std::size_t i = 0; i < columns.size(); ++i)
    fit.*errors[i] = error_of(influence_on(i, columns), curve) * std::sqrt(std::max(1.0, fit.chi2));
  return fit;
}

DecayFit fit_curve(const Curve& curve, const DecayFitConfig& config) {
  if (curve.lags.size() < least_points || curve.freedom < least_freedom) return {DecayState::too_little_data};
  const std::optional<Decay> guess = first_guess(curve, config.baseline);
  if (!guess) return {DecayState::no_decay};

  const bool stretched = config.model == DecayModel::stretched;
  std::vector start{guess->rate, guess->contrast};
  if (!config.baseline) start.push_back(guess->baseline);
  if (stretched) start.push_back(1);
  const auto decay_of = [&](std::span<const double> free) {
    return Decay{.baseline = config.baseline ? *config.baseline : free[2],
                 .contrast = free[1],
                 .rate = std::abs(free[0]),
                 .stretch = stretched ? std::clamp(free.back(), least_stretch, most_stretch) : 1};
  };
  const LeastSquares best = fit_least_squares(
      [&](std::span<const double> free, std::span<double> residuals) {
        const Decay decay = decay_of(free);
        const Points exponents = decay.exponents(curve.lags);
        for (std::size_t i = 0; i < residuals.size(); ++i) {
          residuals[i] = curve.weights[i] *
                         (decay.baseline + decay.contrast * std::exp(-exponents[i]) - curve.values[i]);
        }
      },
      curve.lags.size(), start);

  const Decay decay = decay_of(best.parameters);
  const Points exponents = decay.exponents(curve.lags);
  if (exponents.min() > most_first_exponent) return {DecayState::too_fast};
  if (exponents.max() < least_last_exponent) return {DecayState::too_slow};
  const DecayFit fit = with_errors(decay, curve, config, best.chi2);
  const bool is_determined = best.converged && fit.contrast > 0 && fit.stretch > least_stretch &&
                             fit.stretch < most_stretch && fit.rate_error < most_relative_error * fit.rate;
  return is_determined ? fit : DecayFit{DecayState::undetermined};
}

}  // namespace

std::vector<DecayFit> fit_decays(const G2& g2, const PixelBlocks& blocks, const DecayFitConfig& config,
                                 double lag_time) {
  std::vector<DecayFit> fits;
  for (std::size_t region = 0; region < blocks.regions(); ++region) {
    DecayFit& fit = fits.emplace_back(fit_curve(curve_of(g2, blocks, region), config));
    fit.rate /= lag_time;
    fit.rate_error /= lag_time;
  }
  return fits;
}

void add_fit_arrays(DerivedResult& result, const std::vector<DecayFit>& fits) {
  for (const auto& [name, number] : decay_numbers) {
    std::vector<double> values(fits.size());
    std::ranges::transform(fits, values.begin(), number);
    result.add(std::string("fit_") + name, std::move(values));
  }
  std::vector<std::uint64_t> states(fits.size());
  std::ranges::transform(fits, states.begin(),
                         [](const DecayFit& fit) { return static_cast<std::uint64_t>(fit.state); });
  result.add("fit_state", std::move(states));
}

}  // namespace scatterd
