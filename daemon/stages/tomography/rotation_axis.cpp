// A sample's centre of mass goes round the axis, so in a sinogram it follows a sine about the axis' place.
// That holds only while the whole sample is in view. Where a scan has opposite projections, they are mirror
// images about the axis in any case, and matching them gives a better place.
#include "daemon/stages/tomography/rotation_axis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace scatterd {
namespace {

double median_of(std::vector<double> numbers) {
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

struct Centre {
  double radians, place;
};

/// Gives each projection's centre of mass above its air, which is the end that differs most from its mean.
std::vector<Centre> centres_of(const Projections& projections, std::span<const double> sinogram) {
  const std::size_t size = projections.size, edge = std::max<std::size_t>(1, size / 40);
  const auto mean_of = [](std::span<const double> numbers) {
    return std::reduce(numbers.begin(), numbers.end()) / static_cast<double>(numbers.size());
  };
  std::vector<Centre> centres;
  for (std::size_t angle = 0; angle < projections.angles.size(); ++angle) {
    const std::span<const double> samples = sinogram.subspan(angle * size, size);
    const double mean = mean_of(samples), left = mean_of(samples.first(edge)),
                 right = mean_of(samples.last(edge));
    const double air = std::abs(left - mean) > std::abs(right - mean) ? left : right;
    double moment = 0;
    for (std::size_t i = 0; i < size; ++i) moment += static_cast<double>(i) * (samples[i] - air);
    const double place = moment / ((mean - air) * static_cast<double>(size));
    if (place >= 0 && place < static_cast<double>(size))
      centres.push_back({projections.angles[angle] * std::numbers::pi / 180, place});
  }
  return centres;
}

/// Fits axis + a cos + b sin, and gives the three. It gives nothing if the angles leave the axis ill defined.
std::optional<std::array<double, 3>> fit_sine(const std::vector<Centre>& centres) {
  if (centres.size() < 4) return std::nullopt;
  const auto count = static_cast<double>(centres.size());
  double mean_cos = 0, mean_sin = 0, mean_place = 0;
  for (const auto& [radians, place] : centres) {
    mean_cos += std::cos(radians) / count;
    mean_sin += std::sin(radians) / count;
    mean_place += place / count;
  }
  double cc = 0, cs = 0, ss = 0, cp = 0, sp = 0;
  for (const auto& [radians, place] : centres) {
    const double c = std::cos(radians) - mean_cos, s = std::sin(radians) - mean_sin;
    cc += c * c;
    cs += c * s;
    ss += s * s;
    cp += c * place;
    sp += s * place;
  }
  const double determinant = cc * ss - cs * cs;
  // This is the variance of the axis' place, in units of one centre's.
  const double variance =
      1 / count +
      (mean_cos * mean_cos * ss - 2 * mean_cos * mean_sin * cs + mean_sin * mean_sin * cc) / determinant;
  if (!(determinant > 1e-9 && variance < 25)) return std::nullopt;
  const double a = (cp * ss - sp * cs) / determinant, b = (sp * cc - cp * cs) / determinant;
  return std::array{mean_place - a * mean_cos - b * mean_sin, a, b};
}

/// Projections far from the sine, as after a loss of the beam, are left out of a second fit.
std::optional<double> axis_of_centres(std::vector<Centre> centres) {
  const std::optional<std::array<double, 3>> first = fit_sine(centres);
  if (!first) return std::nullopt;
  const auto miss = [sine = *first](const Centre& one) {
    return std::abs(one.place - sine[0] - sine[1] * std::cos(one.radians) - sine[2] * std::sin(one.radians));
  };
  std::vector<double> misses(centres.size());
  std::ranges::transform(centres, misses.begin(), miss);
  std::erase_if(centres, [&, limit = 5 * median_of(misses)](const Centre& one) { return miss(one) > limit; });
  return fit_sine(centres).value_or(*first)[0];
}

/// A projection, and the two on either side of its opposite angle.
struct Opposites {
  std::size_t own, before, after;
  double share;  ///< Of `after`.
};

std::vector<Opposites> opposites_in(const std::vector<double>& angles) {
  constexpr double widest_gap = 15;  // in degrees
  const auto within_turn = [](double angle) { return angle - 360 * std::floor(angle / 360); };
  std::vector<std::pair<double, std::size_t>> sorted;
  sorted.reserve(angles.size());
  for (const double angle : angles) sorted.emplace_back(within_turn(angle), sorted.size());
  std::ranges::sort(sorted);
  std::vector<Opposites> all;
  for (const auto& [angle, index] : sorted) {
    const double opposite = within_turn(angle + 180);
    const auto found = std::ranges::upper_bound(sorted, std::pair(opposite, SIZE_MAX));
    const auto &before = found == sorted.begin() ? sorted.back() : *std::prev(found),
               &after = found == sorted.end() ? sorted.front() : *found;
    if (const double gap = within_turn(after.first - before.first); gap > 0 && gap <= widest_gap)
      all.push_back({index, before.second, after.second, within_turn(opposite - before.first) / gap});
  }
  return all;
}

/// Gives the axis near `guess` about which opposite projections differ least, apart from their levels.
std::optional<double> axis_of_mirror(const std::vector<Opposites>& pairs, std::span<const double> sinogram,
                                     std::int64_t size, double guess) {
  // The sample i is mirrored to twice - i.
  const auto mismatch = [&](std::int64_t twice) {
    const std::int64_t first = std::max<std::int64_t>(0, twice - size + 1), last = std::min(size - 1, twice);
    const auto count = static_cast<double>(last - first + 1);
    double all = 0;
    for (const auto& [own, before, after, share] : pairs) {
      double sum = 0, squares = 0;
      for (std::int64_t i = first; i <= last; ++i) {
        const double one = sinogram[before * size + twice - i], other = sinogram[after * size + twice - i];
        const double difference = sinogram[own * size + i] - one - share * (other - one);
        sum += difference;
        squares += difference * difference;
      }
      all += (squares - sum * sum / count) / count;
    }
    return all;
  };
  const std::int64_t reach = std::max<std::int64_t>(4, size / 4), middle = std::lround(2 * guess);
  const std::int64_t lowest = std::max(middle - reach, size / 4),
                     highest = std::min(middle + reach, 7 * size / 4);
  std::vector<double> mismatches;
  for (std::int64_t twice = lowest; twice <= highest; ++twice) mismatches.push_back(mismatch(twice));
  if (mismatches.size() < 3) return std::nullopt;
  const auto least = std::ranges::min_element(mismatches);
  if (least == mismatches.begin() || std::next(least) == mismatches.end()) return std::nullopt;
  const double left = *std::prev(least) - *least, right = *std::next(least) - *least;
  return (static_cast<double>(lowest + (least - mismatches.begin())) +
          (left - right) / (2 * (left + right))) /
         2;
}

}  // namespace

double find_rotation_axis(const Projections& projections, std::span<const double> sinogram) {
  const std::uint32_t middle = projections.size / 2;
  const double axis = axis_of_centres(centres_of(projections, sinogram)).value_or(middle);
  const std::vector<Opposites> pairs = opposites_in(projections.angles);
  if (pairs.size() < 4 || 4 * pairs.size() < projections.angles.size()) return axis;
  return axis_of_mirror(pairs, sinogram, projections.size, axis).value_or(axis);
}

}  // namespace scatterd
