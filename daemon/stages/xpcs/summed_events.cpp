#include "daemon/stages/xpcs/summed_events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/base/numbers.hpp"
#include "daemon/base/parallel.hpp"

namespace scatterd {
namespace {

/// Chance gives a log-likelihood ratio above this to fewer than one pixel in a billion.
constexpr double least_evidence = 21;
/// A pixel that was lit in fewer frames cannot reach that, even if its neighbours are dark.
constexpr std::uint32_t least_lit = 7;
constexpr double tolerated_rise = 0.02;

/// The log-likelihood ratio for a pixel of `own` counts to have another mean than its neighbours, which have
/// `level` counts on average. Counts of speckle have a negative binomial distribution.
double evidence_of_excess(double own, double level, double neighbours, double contrast) {
  const double modes = 1 / std::max(contrast, 1e-6), common = (own + neighbours * level) / (1 + neighbours);
  const auto likelihood = [&](double counts, double mean) {
    return (counts > 0 ? -counts * std::log1p(modes / mean) : 0) - modes * std::log1p(mean / modes);
  };
  return likelihood(own, own) - likelihood(own, common) +
         neighbours * (likelihood(level, level) - likelihood(level, common));
}

}  // namespace

SummedEvents::SummedEvents(const ReductionInfo& description, std::vector<float> sums,
                           std::vector<std::uint32_t> lit)
    : description_(description), sums_(std::move(sums)), lit_(std::move(lit)) {
  for (const std::uint32_t pixel : description.masked_pixels) sums_[pixel] = NAN;
}

float SummedEvents::beside(Place place, int rows, int columns) const {
  const Shape shape = description_.shape;
  // A place before the first row or column wraps round to one past the last.
  const std::uint32_t row = place.row + rows, column = place.column + columns;
  return row < shape.rows && column < shape.columns ? sums_[std::size_t{row} * shape.columns + column] : NAN;
}

/// Gives an upper limit, from pairs of pixels nearby. For counts a and b of speckle with M modes,
/// ((a - b)^2 - (a + b)) / ((a + b) (a + b - 1)) has the mean 1 / (2 M + 1). It is at most 1, so a hot pixel
/// hardly changes that.
double SummedEvents::speckle_contrast(Place place) const {
  constexpr int reach = 7, apart = 2;
  double pairs = 0, sum = 0, squares = 0;
  for (int row = -reach; row <= reach; ++row) {
    for (int column = -reach; column <= reach; ++column) {
      const double a = beside(place, row, column - apart / 2), b = beside(place, row, column + apart / 2);
      if (!(a + b >= 2)) continue;
      const double difference = ((a - b) * (a - b) - (a + b)) / ((a + b) * (a + b - 1));
      pairs += 1;
      sum += difference;
      squares += difference * difference;
    }
  }
  if (pairs < 30) return 1;
  const double mean = sum / pairs, error = std::sqrt(std::max(0.0, squares / pairs - mean * mean) / pairs);
  const double limit = std::clamp(mean + 3 * error, 0.0, 1.0 / 3);
  return 2 * limit / (1 - limit);
}

/// Gives a lower limit of the level that `is_hot` finds, without sorting. It is 0 at the detector's edge.
double SummedEvents::least_level(Place place) const {
  const Shape shape = description_.shape;
  if (place.row < 2 || place.column < 2 || place.row + 2 >= shape.rows || place.column + 2 >= shape.columns)
    return 0;
  const float* corner = &sums_[std::size_t{place.row - 2} * shape.columns + place.column - 2];
  // Runs of four make vectors. The last column's values go into a run of their own.
  const std::size_t step = shape.columns;
  const float* own = corner + 2 * step + 2;
  const std::array last_column{corner[4], corner[step + 4], corner[3 * step + 4], corner[4 * step + 4]};
  const std::array own_row{own[-2], own[-1], own[1], own[2]};
  std::array<float, 4> sums{}, greatests{};
  const auto add = [&](const float* run) {
    for (std::size_t i = 0; i < 4; ++i) {
      const float value = run[i] > 0 ? run[i] : 0;  // NaN gives 0.
      sums[i] += value;
      greatests[i] = value > greatests[i] ? value : greatests[i];
    }
  };
  for (const float* run :
       {corner, corner + step, corner + 3 * step, corner + 4 * step, last_column.data(), own_row.data()})
    add(run);
  const float sum = sums[0] + sums[1] + sums[2] + sums[3], greatest = std::ranges::max(greatests);
  // At most three of the 24 are cut, and to no less than 2. The factor allows for rounding.
  return (0.9999 * sum - 3 * std::max(0.0, greatest - 2.0)) / 24;
}

bool SummedEvents::is_hot(Place place, double factor) const {
  const std::size_t pixel = std::size_t{place.row} * description_.shape.columns + place.column;
  const double own = sums_[pixel];
  if (lit_[pixel] < least_lit || !(own > 0) || own < factor * least_level(place)) return false;
  const float dimmest = std::fmin(std::fmin(beside(place, -1, 0), beside(place, 1, 0)),
                                  std::fmin(beside(place, 0, -1), beside(place, 0, 1)));
  if (own < factor / 2 * dimmest) return false;

  std::array<float, 24> around{};
  std::size_t count = 0;
  for (int row = -2; row <= 2; ++row) {
    for (int column = -2; column <= 2; ++column) {
      const float value = beside(place, row, column);
      if ((row != 0 || column != 0) && !std::isnan(value)) around.at(count++) = std::max(value, 0.0F);
    }
  }
  if (count < 5) return false;
  // An eighth of the neighbours may be hot themselves, so those count as little more than the next brightest.
  const std::span neighbours(around.data(), count);
  std::ranges::nth_element(neighbours, neighbours.begin() + static_cast<int>(count / 8), std::greater());
  const float most = 2 * (neighbours[count / 8] + 1);
  double level = 0;
  for (const float value : neighbours) level += std::min(value, most) / static_cast<double>(count);
  if (own <= factor * level) return false;
  // The noise is counted in the pixel's own events, since an event need not be one photon.
  const double events = lit_[pixel];
  return evidence_of_excess(events, level * events / own, static_cast<double>(count),
                            speckle_contrast(place)) > least_evidence;
}

std::vector<std::uint64_t> SummedEvents::take_hot_pixels(double factor) {
  const std::size_t columns = description_.shape.columns;
  std::vector<std::vector<std::uint64_t>> by_row(description_.shape.rows);
  parallel_for(by_row.size(), [&](std::size_t row) {
    for (std::uint32_t column = 0; column < columns; ++column) {
      if (description_.regions.labels[row * columns + column] != 0 && is_hot({to_u32(row), column}, factor))
        by_row[row].insert(by_row[row].end(), {row, column});
    }
  });
  std::vector<std::uint64_t> hot;
  for (const std::vector<std::uint64_t>& some : by_row) hot.insert(hot.end(), some.begin(), some.end());
  for (std::size_t i = 0; i < hot.size(); i += 2) sums_[hot[i] * columns + hot[i + 1]] = NAN;
  return hot;
}

/// The mean of the pixels three rows or columns away, which share this one's slope but not its speckle.
double SummedEvents::mean_around(Place place) const {
  constexpr int away = 3;
  double sum = 0, count = 0;
  for (int step = -away; step < away; ++step) {
    for (const float pair : {beside(place, -away, step) + beside(place, away, -step),
                             beside(place, step, away) + beside(place, -step, -away)}) {
      if (std::isnan(pair)) continue;
      sum += pair;
      count += 2;
    }
  }
  return count > 0 ? sum / count : no_value;
}

/// The baseline rises by the relative variance of the pixels' means. That is taken from the covariance of a
/// pixel with those around it, to which shot noise and speckle add nothing. Gives 0 if it may be chance.
double SummedEvents::baseline_rise(const PixelBlocks& blocks, std::size_t region) const {
  constexpr std::size_t most_samples = 4096;
  constexpr double least_sigmas = 6;
  const std::size_t first = blocks.first_bin[region], last = blocks.first_bin[region + 1];
  const std::size_t step = (blocks.first_pixel_of(last) - blocks.first_pixel_of(first)) / most_samples + 1;
  double count = 0, covariance = 0, noise = 0;
  for (std::size_t bin = first; bin < last; ++bin) {
    std::vector<std::array<double, 2>> samples;
    double own_sum = 0, around_sum = 0;
    for (std::size_t i = blocks.first_pixel_of(bin); i < blocks.first_pixel_of(bin + 1); i += step) {
      const std::uint32_t pixel = blocks.pixels[i], columns = description_.shape.columns;
      const double own = sums_[pixel], around = mean_around({pixel / columns, pixel % columns});
      if (std::isnan(own + around)) continue;
      samples.push_back({own, around});
      own_sum += own;
      around_sum += around;
    }
    if (!(own_sum > 0 && around_sum > 0)) continue;
    const auto size = static_cast<double>(samples.size());
    for (const auto& [own, around] : samples) {
      const double excess = own * size / own_sum - 1, expected = around * size / around_sum - 1;
      covariance += excess * expected;
      // Each pair of pixels is met from both its ends, which doubles the variance.
      noise += 2 * std::pow((excess - expected) * expected, 2);
    }
    count += size;
  }
  return covariance > least_sigmas * std::sqrt(noise) ? covariance / count : 0;
}

std::string SummedEvents::uneven_regions(const PixelBlocks& blocks) const {
  std::vector<double> rises(blocks.regions());
  parallel_for(rises.size(), [&](std::size_t region) { rises[region] = baseline_rise(blocks, region); });
  const auto count = std::ranges::count_if(rises, [](double rise) { return rise > tolerated_rise; });
  if (count == 0) return {};
  const auto worst = std::ranges::max_element(rises);
  return fmt::format(
      "the mean intensity varies within {}{} of {} regions, which raises the baseline of g2 by about {:.0f}% "
      "in region {}",
      blocks.is_cut ? "the static bins of " : "", count, rises.size(), 100 * *worst,
      worst - rises.begin() + 1);
}

std::string hot_pixels_text(const std::vector<std::uint64_t>& rows_and_columns) {
  constexpr std::size_t most_named = 20;
  const std::size_t count = rows_and_columns.size() / 2;
  std::string text = fmt::format("{} hot pixel{}, at (row, column)", count, count == 1 ? "" : "s");
  for (std::size_t i = 0; i < std::min(count, most_named); ++i)
    text +=
        fmt::format("{} ({}, {})", i > 0 ? "," : "", rows_and_columns[2 * i], rows_and_columns[2 * i + 1]);
  return count > most_named ? text + fmt::format(" and {} more", count - most_named) : text;
}

}  // namespace scatterd
