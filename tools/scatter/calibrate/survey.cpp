#include "tools/scatter/calibrate/survey.hpp"

#include <array>
#include <numbers>
#include <utility>

namespace scatterd::calibrate {
namespace {

using Sample = Survey::Sample;

constexpr double bins_in_pixel = 4, least_width = 0.45;

std::size_t bin_of(double radius) {
  return static_cast<std::size_t>(std::clamp(radius * bins_in_pixel, 0.0, 1e9));
}

double reach_of(double width) {
  return 3.5 * width + 1;
}

/// Fits a peak of a given width near `radius`. That is linear in the background, its slope, the height and a
/// small shift, so a few linear fits do it, which matters for thousands of arcs. With `shifts` of 0 the peak
/// stays where it is.
Peak fit_peak(std::span<const Sample> samples, double radius, double width, int shifts) {
  constexpr std::size_t size = 4;
  Peak peak{.radius = radius, .width = width};
  if (samples.size() < 3 * size) return peak;
  if (samples.front().radius > radius - 2 * width || samples.back().radius < radius + 2 * width) return peak;
  for (int round = 0; round < std::max(shifts, 1); ++round) {
    // Sweeping the moments of the terms and the value leaves the inverse, the solution and the misfit.
    std::array<std::array<double, size + 1>, size + 1> m{};
    for (const Sample& sample : samples) {
      const double z = (sample.radius - peak.radius) / width, bell = std::exp(-z * z / 2);
      const std::array<double, size + 1> terms{1, z, bell, z * bell, sample.value};
      for (std::size_t i = 0; i <= size; ++i) {
        for (std::size_t j = 0; j <= size; ++j) m[i][j] += sample.weight * terms[i] * terms[j];
      }
    }
    for (std::size_t k = 0; k < size; ++k) {
      const double pivot = std::exchange(m[k][k], 1);
      if (!(pivot > 1e-9)) return {.radius = radius, .width = width};
      for (double& entry : m[k]) entry /= pivot;
      for (std::size_t i = 0; i <= size; ++i) {
        const double factor = i == k ? 0 : std::exchange(m[i][k], 0);
        for (std::size_t j = 0; j <= size; ++j) m[i][j] -= factor * m[k][j];
      }
    }
    peak.misfit = std::max(m[size][size], 0.0) / static_cast<double>(samples.size() - size);
    peak.background = m[0][size];
    peak.height = m[2][size];
    peak.height_error = std::sqrt(peak.misfit * m[2][2]);
    if (!(peak.height > 0)) break;
    peak.radius_error = width * std::sqrt(peak.misfit * m[3][3]) / peak.height;
    if (shifts > 0) peak.radius += width * std::clamp(m[3][size] / peak.height, -1.0, 1.0);
  }
  return peak;
}

}  // namespace

Survey::Survey(const Exposure& exposure, const Pose& pose, const std::vector<Line>& lines, double blur) {
  std::vector<double> radii;
  radii.reserve(lines.size());
  for (const Line& line : lines) radii.push_back(line.tangent * pose.distance);
  make_profile(exposure, pose.conics(), radii.back() + 30 * blur);
  find_widths(radii, blur);
  std::vector<double> reaches(lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const double width = width_at(radii[i]);
    double gap = radii[i];
    for (std::size_t other = 0; other < lines.size(); ++other) {
      if (other != i && lines[other].strength > 0.02 * lines[i].strength)
        gap = std::min(gap, std::abs(radii[other] - radii[i]));
    }
    const double reach = std::min(reach_of(width), gap / 2);
    alone_.push_back(gap > 6 * width);
    peaks_.push_back(
        fit_peak(profile_near(radii[i], alone_[i] ? reach : reach_of(width)), radii[i], width, 0));
    if (alone_[i] && peaks_[i].stands_out(4)) reaches[i] = reach;
  }
  sight_arcs(exposure, pose.conics(), reaches);
}

void Survey::make_profile(const Exposure& exposure, const Conics& conics, double last_radius) {
  constexpr double max_radius = 2e5;
  std::vector<Sample> sums(bin_of(std::min(last_radius, max_radius)));
  for (std::size_t pixel = 0; pixel < exposure.y.size(); ++pixel) {
    const double value = exposure.image.values[pixel], radius = conics.at(exposure.position(pixel)).radius;
    if (std::isnan(value) || bin_of(radius) >= sums.size()) continue;
    Sample& sum = sums[bin_of(radius)];
    sum = {sum.radius + radius, sum.value + value, sum.weight + 1};
  }
  for (const Sample& sum : sums) {
    if (sum.weight >= 4) profile_.push_back({sum.radius / sum.weight, sum.value / sum.weight, sum.weight});
  }
}

std::span<const Sample> Survey::profile_near(double radius, double reach) const {
  return {std::ranges::lower_bound(profile_, radius - reach, {}, &Sample::radius),
          std::ranges::lower_bound(profile_, radius + reach, {}, &Sample::radius)};
}

void Survey::find_widths(const std::vector<double>& radii, double blur) {
  for (std::size_t i = 0; i < radii.size(); ++i) {
    const double gap = std::min(radii[i] - (i > 0 ? radii[i - 1] : 0),
                                i + 1 < radii.size() ? radii[i + 1] - radii[i] : HUGE_VAL);
    const double reach = std::min(gap / 2, 16 * blur);
    Peak best;
    for (double width = least_width; width < reach / 1.5; width *= 1.15) {
      const Peak peak = fit_peak(profile_near(radii[i], reach), radii[i], width, 0);
      if (peak.misfit < best.misfit) best = peak;
    }
    if (best.stands_out(10) && best.radius_error < best.width) clear_peaks_.push_back(best);
  }
}

double Survey::width_at(double radius) const {
  std::vector<Peak> near = clear_peaks_;
  std::ranges::stable_sort(near, {}, [&](const Peak& peak) { return std::abs(peak.radius - radius); });
  std::vector<double> widths(std::min<std::size_t>(near.size(), 3));
  for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = near[i].width;
  return std::max(quantile(widths), 0.6);
}

Peak Survey::peak_at(double radius) const {
  const double width = width_at(radius);
  return fit_peak(profile_near(radius, reach_of(width)), radius, width, 0);
}

void Survey::sight_arcs(const Exposure& exposure, const Conics& conics, const std::vector<double>& reaches) {
  struct Arc {
    std::vector<Sample> samples;
    Vec sum;
  };
  constexpr double turn = 2 * std::numbers::pi;
  std::vector<std::vector<Arc>> arcs(peaks_.size());
  std::vector<std::optional<std::uint16_t>> line_in_bin;
  for (std::size_t line = 0; line < peaks_.size(); ++line) {
    if (reaches[line] == 0) continue;
    // The arcs of a faint ring are longer, so that each of them shows it.
    const Peak& peak = peaks_[line];
    const double needed = 100 * peak.misfit / (peak.height * peak.height * peak.width);
    const double length = std::clamp(needed, 24.0, 120.0);
    arcs[line].resize(static_cast<std::size_t>(std::max(turn * peak.radius / length, 12.0)));
    line_in_bin.resize(std::max(line_in_bin.size(), bin_of(peak.radius + reaches[line]) + 1));
    for (std::size_t bin = bin_of(peak.radius - reaches[line]); bin <= bin_of(peak.radius + reaches[line]);
         ++bin)
      line_in_bin[bin] = static_cast<std::uint16_t>(line);
  }
  for (std::size_t pixel = 0; pixel < exposure.y.size(); ++pixel) {
    const Vec position = exposure.position(pixel);
    const double value = exposure.image.values[pixel], radius = conics.at(position).radius;
    if (std::isnan(value) || bin_of(radius) >= line_in_bin.size() || !line_in_bin[bin_of(radius)]) continue;
    std::vector<Arc>& ring = arcs[*line_in_bin[bin_of(radius)]];
    const double share = (position - conics.centre).angle() / turn + 0.5;
    Arc& arc = ring[static_cast<std::size_t>(share * static_cast<double>(ring.size())) % ring.size()];
    arc.samples.push_back({radius, value, 1});
    arc.sum = arc.sum + position;
  }
  for (std::size_t line = 0; line < arcs.size(); ++line) {
    std::size_t fullest = 0;
    for (const Arc& arc : arcs[line]) fullest = std::max(fullest, arc.samples.size());
    const Peak& whole = peaks_[line];
    for (Arc& arc : arcs[line]) {
      if (3 * arc.samples.size() < fullest) continue;
      std::ranges::sort(arc.samples, {}, &Sample::radius);
      const Peak peak = fit_peak(arc.samples, whole.radius, whole.width, 3);
      if (!peak.stands_out(4) || std::abs(peak.radius - whole.radius) > reaches[line] / 2) continue;
      const Vec middle = arc.sum * (1 / static_cast<double>(arc.samples.size()));
      const Vec position = conics.moved_to(conics.moved_to(middle, peak.radius), peak.radius);
      sightings_.push_back({position, peak.radius_error / conics.at(position).gradient.length(), line});
    }
  }
}

}  // namespace scatterd::calibrate
