#include "daemon/stages/tomography/projections.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "daemon/base/numbers.hpp"
#include "daemon/stages/tomography/rotation_axis.hpp"
#include "daemon/stages/tomography/tomography_axes.hpp"

namespace scatterd {
namespace {

/// The frames that one projection has, in the order of the translation.
struct Measured {
  std::size_t angle;
  std::vector<std::pair<double, std::uint32_t>> frames;  ///< The place in samples, and the cell.
  std::size_t longest_gap = 0;                           ///< The most adjacent points with no frame.
};

/// Beyond its first and last frames, a projection keeps their numbers.
void add_samples(const Measured& measured, std::uint32_t size, std::vector<Projections::Sample>& samples) {
  constexpr double rounding = 1e-6;
  auto after = measured.frames.begin();
  for (std::uint32_t sample = 0; sample < size; ++sample) {
    while (after != measured.frames.end() && after->first <= sample + rounding) ++after;
    const auto before = after == measured.frames.begin() ? after : std::prev(after);
    if (after == measured.frames.end() || before->first >= sample - rounding) {
      samples.push_back({before->second, before->second, 0});
    } else {
      const double share = (sample - before->first) / (after->first - before->first);
      samples.push_back({before->second, after->second, static_cast<float>(share)});
    }
  }
}

/// Each direction stands for half the gap to its neighbours on either side, and projections in one direction
/// share that. Even angles thus get the equal weights of `iradon`. One gap that is far wider than all others
/// is a wedge that has not been measured, and does not count.
std::vector<double> weights_of(const std::vector<double>& angles) {
  constexpr double same_direction = 0.01;  // in degrees
  std::vector<std::pair<double, std::size_t>> sorted;
  sorted.reserve(angles.size());
  for (const double angle : angles)
    sorted.emplace_back(angle - 180 * std::floor((angle + same_direction) / 180), sorted.size());
  std::ranges::sort(sorted);
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (i == 0 || sorted[i].first - sorted[starts.back()].first > same_direction) starts.push_back(i);
  }
  const std::size_t directions = starts.size();
  std::vector<double> gaps;
  gaps.reserve(directions);
  for (std::size_t i = 0; i < directions; ++i)
    gaps.push_back((i + 1 < directions ? sorted[starts[i + 1]].first : sorted[0].first + 180) -
                   sorted[starts[i]].first);
  if (directions > 1) {
    double& widest = *std::ranges::max_element(gaps);
    const double own = std::exchange(widest, 0), next = std::ranges::max(gaps);
    widest = own > 3 * next ? next : own;
  }
  const double scale = std::numbers::pi / 4 / std::reduce(gaps.begin(), gaps.end());
  starts.push_back(sorted.size());
  std::vector<double> weights(angles.size());
  for (std::size_t i = 0; i < directions; ++i) {
    const double shared = scale * (gaps[i] + gaps[(i + directions - 1) % directions]);
    for (std::size_t j = starts[i]; j < starts[i + 1]; ++j)
      weights[sorted[j].second] = shared / static_cast<double>(starts[i + 1] - starts[i]);
  }
  return weights;
}

}  // namespace

Projections::Projections(const Config& config, std::span<const double> map,
                         std::span<const double> given_angles, std::optional<double> given_center) {
  const TomographyAxes axes(config);
  const TomographyConfig& tomography = config.tomography.value();
  const bool rotation_is_fast = tomography.rotation_is_fast;
  const std::vector<double>& positions = axes.translation;
  if (given_angles.empty()) given_angles = axes.rotation;
  filter = tomography.filter;
  size = to_u32(positions.size());
  const auto [low, high] = std::ranges::minmax(positions);
  const bool rises = positions.front() < positions.back();
  start = rises ? low : high;
  step = (rises ? high - low : low - high) / (size - 1);

  std::vector<std::pair<double, std::size_t>> places;
  places.reserve(positions.size());
  for (const double position : positions) places.emplace_back((position - start) / step, places.size());
  std::ranges::sort(places);
  std::vector<Measured> all;
  for (std::size_t angle = 0; angle < given_angles.size(); ++angle) {
    Measured measured{angle};
    std::size_t gap = 0;
    for (const auto& [place, index] : places) {
      const std::size_t cell = rotation_is_fast ? index * given_angles.size() + angle : angle * size + index;
      gap = std::isfinite(map[cell]) ? 0 : gap + 1;
      measured.longest_gap = std::max(measured.longest_gap, gap);
      if (gap == 0) measured.frames.emplace_back(place, to_u32(cell));
    }
    if (!measured.frames.empty()) all.push_back(std::move(measured));
  }
  // A long gap, as in a line that is under way, does more harm than a missing angle, unless most have one.
  const auto has_long_gap = [&](const Measured& one) { return one.longest_gap > std::max(3U, size / 8); };
  if (2 * std::ranges::count_if(all, has_long_gap) <= std::ssize(all)) std::erase_if(all, has_long_gap);
  for (const Measured& measured : all) {
    angles.push_back(given_angles[measured.angle]);
    add_samples(measured, size, samples);
  }
  weights = weights_of(angles);

  if (!given_center) given_center = tomography.center;
  axis = given_center ? (*given_center - start) / step : find_rotation_axis(*this, sinogram(map));
  axis = std::clamp(axis, 0.0, size - 1.0);
}

std::vector<double> Projections::sinogram(std::span<const double> map) const {
  std::vector<double> numbers;
  numbers.reserve(samples.size());
  for (const auto& [cell, next_cell, share] : samples)
    numbers.push_back(map[cell] + share * (map[next_cell] - map[cell]));
  return numbers;
}

}  // namespace scatterd
