#include "tools/scatter/calibrate/refinement.hpp"

#include <numeric>

namespace scatterd::calibrate {
namespace {

constexpr std::size_t parts = 8, max_sightings = 4000;
constexpr double sigmas_in_median = 1.4826;

/// No arc is trusted to better than a small part of a pixel, however bright it is.
double trusted_error(const Sighting& sighting) {
  return std::sqrt(sighting.error * sighting.error + 0.05 * 0.05);
}

}  // namespace

Refinement::Refinement(std::vector<Sighting> sightings, const std::vector<Line>& lines, const Pose& start,
                       bool free_wavelength)
    : sightings_(std::move(sightings)), lines_(&lines), free_wavelength_(free_wavelength), best_{start} {
  sightings_ = thinned(sightings_, max_sightings);
  for (int round = 0; round < 3; ++round) {
    std::vector<double> pulls;
    pulls.reserve(sightings_.size());
    for (const Sighting& sighting : sightings_)
      pulls.push_back(std::abs(offset(sighting)) / trusted_error(sighting));
    scale_ = std::max(sigmas_in_median * quantile(pulls), 0.1);
    best_ = fit(sightings_, best_).first;
  }
  // The parts are sectors of equally many arcs, then rings, and then arcs from everywhere.
  std::ranges::stable_sort(sightings_, {},
                           [&](const Sighting& s) { return (s.position - best_.pose.centre).angle(); });
  leave_parts_out([&](std::size_t i) { return i * parts / sightings_.size(); });
  leave_parts_out([&](std::size_t i) { return sightings_[i].line % parts; });
  leave_parts_out([&](std::size_t i) { return i % parts; });
}

double Refinement::offset(const Sighting& sighting, const Estimate& estimate) const {
  const Line& line = (*lines_)[sighting.line];
  const double tangent = free_wavelength_ ? tangent_of(line.sine * estimate.stretch) : line.tangent;
  return estimate.pose.conics().offset(sighting.position, tangent * estimate.pose.distance);
}

double Refinement::offset(const Sighting& sighting) const {
  return offset(sighting, best_);
}

std::pair<Estimate, double> Refinement::fit(const std::vector<Sighting>& sightings,
                                            const Estimate& start) const {
  // With this width, Cauchy's loss keeps 95% of the precision of least squares on normal errors.
  constexpr double width = 2.385;
  const auto stepped = [&](std::span<const double> steps) {
    Estimate estimate{start.pose.stepped(steps), start.stretch};
    if (!free_wavelength_) return estimate;
    // At small angles a longer wave and a shorter distance cancel, so they change together.
    const double factor = std::exp(std::clamp(steps[5] * 0.01, -1.0, 1.0));
    estimate.stretch *= factor;
    estimate.pose.distance /= factor;
    estimate.pose.lean = estimate.pose.lean * (1 / factor);
    return estimate;
  };
  const LeastSquares result = fit_steps(
      free_wavelength_ ? 6 : 5, sightings.size(),
      [&](auto steps, auto out) {
        const Estimate estimate = stepped(steps);
        for (std::size_t i = 0; i < sightings.size(); ++i)
          out[i] = width *
                   softened(offset(sightings[i], estimate) / (width * scale_ * trusted_error(sightings[i])));
      },
      {1e-9, 50});
  return {stepped(result.parameters), result.chi2};
}

void Refinement::leave_parts_out(const std::function<std::size_t(std::size_t)>& part_of) {
  std::vector<Estimate>& estimates = jackknives_.emplace_back();
  for (std::size_t part = 0; part < parts; ++part) {
    std::vector<Sighting> rest;
    for (std::size_t i = 0; i < sightings_.size(); ++i) {
      if (part_of(i) != part) rest.push_back(sightings_[i]);
    }
    if (rest.size() < sightings_.size()) estimates.push_back(fit(rest, best_).first);
  }
}

double Refinement::error_of(const std::function<double(const Estimate&)>& quantity) const {
  double largest = 0;
  for (const std::vector<Estimate>& estimates : jackknives_) {
    const auto count = static_cast<double>(estimates.size());
    double mean = 0, squares = 0;
    for (const Estimate& estimate : estimates) mean += quantity(estimate) / count;
    for (const Estimate& estimate : estimates) squares += std::pow(quantity(estimate) - mean, 2);
    if (count > 1) largest = std::max(largest, std::sqrt(squares * (count - 1) / count));
  }
  return largest;
}

double Refinement::residual() const {
  double squares = 0, count = 0;
  for (const Sighting& sighting : sightings_) {
    if (std::abs(offset(sighting)) > 5 * scale_ * trusted_error(sighting)) continue;
    squares += std::pow(offset(sighting), 2);
    ++count;
  }
  return std::sqrt(squares / count);
}

std::optional<Pose> Refinement::mirrored_rival() const {
  Estimate start = best_;
  start.pose.lean = start.pose.lean * -1;
  const auto [rival, cost] = fit(sightings_, start);
  const bool is_other =
      (rival.pose.lean - best_.pose.lean).length() > 0.02 && rival.pose.lean.length() < Pose::max_lean;
  return is_other && cost < fit(sightings_, best_).second + 25 ? std::optional(rival.pose) : std::nullopt;
}

}  // namespace scatterd::calibrate
