#include "daemon/stages/fit/peak_clusters.hpp"

#include <cmath>

#include "daemon/stages/fit/fit_values.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t most_peaks = 6;
/// A pseudo-Voigt on a line has six parameters.
constexpr std::uint32_t least_bins = 7;

struct Peak {
  const FitConfig* fit;
  std::array<double, 2> range;
  cl_uint place;
};

/// A limit that the config does not set only keeps the fit from running away, so a fit that ends there has
/// failed.
PeakPlan plan_of(const Peak& peak, const CurveInputs& inputs) {
  const FitConfig& fit = *peak.fit;
  const auto [from, to] = peak.range;
  const auto [first, last] = inputs.bins_in(peak.range);
  const std::vector<double>& radial = inputs.axes.radial;
  if (last - first < least_bins) {
    throw InputError(
        "the fit {} needs at least {} bins in its range, and has {}; the axis has {} from {:g} to {:g}",
        quoted_text(fit.name), least_bins, last - first, radial.size(), radial.front(), radial.back());
  }
  const double span = std::abs(radial[last - 1] - radial[first]), spacing = span / (last - first - 1);
  const double least_eta = fit.model == FitModel::lorentzian ? 1 : 0,
               most_eta = fit.model == FitModel::gaussian ? 0 : 1;
  PeakPlan plan{
      .low = {std::max(from, std::min(radial[first], radial[last - 1])), spacing / 2, -HUGE_VAL, least_eta},
      .high = {std::min(to, std::max(radial[first], radial[last - 1])), span, HUGE_VAL, most_eta},
      .place = peak.place,
      .values = to_u32(values_of_fit(fit, inputs.integration()).size())};
  const std::array parameters{&fit.center, &fit.fwhm, &fit.area, &fit.eta};
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto& [fixed, min, max] = *parameters.at(i);
    double &low = plan.low.at(i), &high = plan.high.at(i);
    const std::optional<double> given_low = fixed ? fixed : min, given_high = fixed ? fixed : max;
    low = given_low.value_or(std::min(low, given_high.value_or(low)));
    high = given_high.value_or(std::max(high, low));
    if (i < 2) plan.failing |= (given_low ? 0U : 1U) << i | (given_high ? 0U : 16U) << i;
  }
  return plan;
}

}  // namespace

PeakClusters cluster_peaks(const CurveInputs& inputs, const std::vector<cl_uint>& places) {
  const std::vector<FitConfig>& fits = inputs.integration().fits;
  std::vector<Peak> peaks;
  for (std::size_t i = 0; i < fits.size(); ++i) {
    if (fits[i].model != FitModel::guinier) peaks.push_back({&fits[i], fits[i].range.value(), places[i]});
  }
  std::ranges::stable_sort(peaks, {}, [](const Peak& peak) { return peak.range[0]; });
  PeakClusters clusters;
  for (auto next = peaks.begin(); next != peaks.end();) {
    const Peak& leftmost = *next;
    std::array range = leftmost.range;
    std::vector<PeakPlan> cluster;
    for (; next != peaks.end() && next->range[0] < range[1]; ++next) {
      range[1] = std::max(range[1], next->range[1]);
      cluster.push_back(plan_of(*next, inputs));
    }
    if (cluster.size() > most_peaks) {
      throw InputError(
          "the ranges of {} fits overlap, from {} on, but at most {} are fitted together; narrow them, or "
          "use phases",
          cluster.size(), quoted_text(leftmost.fit->name), most_peaks);
    }
    std::ranges::stable_sort(cluster, {}, [](const PeakPlan& plan) { return plan.low[0] + plan.high[0]; });
    const auto [first, last] = inputs.bins_in(range);
    for (PeakPlan& plan : cluster) {
      plan.first = first;
      plan.last = last;
      clusters[to_u32(cluster.size())].push_back(plan);
    }
  }
  return clusters;
}

}  // namespace scatterd
