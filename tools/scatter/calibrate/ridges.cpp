#include "tools/scatter/calibrate/ridges.hpp"

#include <array>
#include <map>
#include <numbers>

#include "daemon/base/numbers.hpp"

namespace scatterd::calibrate {
namespace {

constexpr std::size_t margin = 4;  ///< The reach of the smoothing.

/// Bins the frame and takes the root, which evens out noise and spots. No pixel outshines all its neighbours.
Image binned_root(const Image& image, std::size_t binning) {
  const Shape shape{to_u32(image.shape.rows / binning), to_u32(image.shape.columns / binning)};
  Image binned{shape, std::vector<float>(shape.pixels())};
  std::vector<float> counts(shape.pixels());
  for (std::size_t row = 0; row < shape.rows * binning; ++row) {
    for (std::size_t column = 0; column < shape.columns * binning; ++column) {
      const std::size_t pixel = row * image.shape.columns + column;
      if (std::isnan(image.values[pixel])) continue;
      const std::size_t bin = row / binning * shape.columns + column / binning;
      const float highest = highest_neighbour(image, pixel);
      if (!std::isfinite(highest)) continue;
      binned.values[bin] += std::min(image.values[pixel], highest);
      counts[bin] += 1;
    }
  }
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const bool is_filled = 2 * counts[i] >= static_cast<float>(binning * binning);
    binned.values[i] = is_filled ? std::sqrt(std::max(binned.values[i] / counts[i], 0.0F)) : NAN;
  }
  return binned;
}

/// Smooths with a Gaussian of 1.3 pixels. A pixel is NaN if much of what is round it is.
Image smoothed(Image image) {
  constexpr std::array<float, 2 * margin + 1> kernel{0.0027F, 0.0214F, 0.0940F, 0.2283F, 0.3072F,
                                                     0.2283F, 0.0940F, 0.0214F, 0.0027F};
  std::vector<float> weights(image.values.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    weights[i] = std::isnan(image.values[i]) ? 0 : 1;
    if (weights[i] == 0) image.values[i] = 0;
  }
  for (std::vector<float>* plane : {&image.values, &weights}) {
    for (const std::size_t stride : {std::size_t{1}, std::size_t{image.shape.columns}}) {
      std::vector<float> sums(plane->size());
      for (std::size_t i = margin * stride; i + margin * stride < sums.size(); ++i) {
        float sum = 0;
        for (std::size_t k = 0; k < kernel.size(); ++k)
          sum += kernel[k] * (*plane)[i + k * stride - margin * stride];
        sums[i] = sum;
      }
      *plane = std::move(sums);
    }
  }
  for (std::size_t i = 0; i < weights.size(); ++i)
    image.values[i] = weights[i] > 0.8F ? image.values[i] / weights[i] : NAN;
  return image;
}

/// The derivatives of the smoothed frame at a pixel.
struct Surface {
  Vec slope, normal;     ///< `normal` is the direction in which it curves down most. Its length is not 1.
  double across, along;  ///< The downward curvature in that direction, and at right angles to it.
};

Surface surface_at(const Image& image, std::size_t row, std::size_t column) {
  const float* here = &image.values[row * image.shape.columns + column];
  const float *above = here - image.shape.columns, *below = here + image.shape.columns;
  const double yy = 2 * *here - *above - *below, xx = 2 * *here - here[-1] - here[1];
  const double yx = (above[1] + below[-1] - above[-1] - below[1]) / 4;
  const double spread = std::sqrt((yy - xx) * (yy - xx) / 4 + yx * yx), across = (yy + xx) / 2 + spread;
  return {{(*below - *above) / 2, (here[1] - here[-1]) / 2},
          yy > xx ? Vec{across - xx, yx} : Vec{yx, across - yy},
          across,
          across - 2 * spread};
}

struct Crest {
  Vec index;  ///< The row and column, with fractions.
  double contrast = 0;
};

/// Finds the crests in one tile that stand out of its noise, and keeps the best of each 3 x 3 pixels.
void add_crests(std::vector<Crest>& crests, const Image& image, std::size_t top, std::size_t left,
                std::size_t side) {
  constexpr double least_contrast = 6.5;
  std::vector<double> ripples;
  std::map<std::size_t, Crest> best;
  for (std::size_t row = top; row < std::min(top + side, image.shape.rows - margin - 1); ++row) {
    for (std::size_t column = left; column < std::min(left + side, image.shape.columns - margin - 1);
         ++column) {
      const Surface surface = surface_at(image, row, column);
      if (std::isnan(surface.across)) continue;
      // A ring curves the surface in one direction only, so the lesser curvature measures the noise.
      ripples.push_back(std::min(std::abs(surface.across), std::abs(surface.along)));
      if (surface.across <= 0 || surface.slope.length() > 1.2 * surface.across) continue;
      const Vec step = surface.normal * (surface.slope.dot(surface.normal) /
                                         (surface.across * surface.normal.dot(surface.normal)));
      if (!(std::abs(step.y) <= 0.6 && std::abs(step.x) <= 0.6)) continue;
      Crest& kept = best[row / 3 * image.shape.columns + column / 3];
      if (surface.across > kept.contrast)
        kept = {Vec{static_cast<double>(row), static_cast<double>(column)} + step, surface.across};
    }
  }
  const double noise = std::max(quantile(ripples, 0.7), 1e-30);
  for (const auto& [cell, crest] : best) {
    if (crest.contrast > least_contrast * noise) crests.push_back({crest.index, crest.contrast / noise});
  }
}

Vec position_at(const Exposure& exposure, Vec index) {
  const std::size_t columns = exposure.image.shape.columns;
  const Vec whole{std::floor(index.y), std::floor(index.x)}, part = index - whole;
  const std::size_t pixel = static_cast<std::size_t>(whole.y) * columns + static_cast<std::size_t>(whole.x);
  const Vec corner = exposure.position(pixel);
  return corner + (exposure.position(pixel + columns) - corner) * part.y +
         (exposure.position(pixel + 1) - corner) * part.x;
}

/// Finds the direction in which many of the `steps` to other crests line up. The crests of a spotty ring do
/// not know it by themselves.
std::optional<Vec> common_direction(const std::vector<Vec>& steps, double reach) {
  constexpr double half_width = 1;
  const auto is_on = [&](Vec step, Vec direction) { return std::abs(step.cross(direction)) < half_width; };
  Vec best;
  std::ptrdiff_t most = 0;
  for (const Vec& step : thinned(steps, 60)) {
    if (step.length() < reach / 3) continue;
    const Vec direction = step * (1 / step.length());
    const auto count = std::ranges::count_if(steps, [&](Vec other) { return is_on(other, direction); });
    if (count > most) most = count, best = direction;
  }
  const double by_chance =
      static_cast<double>(std::ssize(steps) - most) * 4 * half_width / (std::numbers::pi * reach);
  if (static_cast<double>(most) < 5 + by_chance + 3 * std::sqrt(by_chance)) return std::nullopt;
  // The slope of a parabola through the crest is right even at the end of an arc.
  double s2 = 0, s3 = 0, s4 = std::pow(reach, 4) / 100, h1 = 0, h2 = 0;
  const Vec normal{best.x, -best.y};
  for (const Vec& step : steps) {
    const double s = step.dot(best), h = step.dot(normal);
    if (std::abs(h) > 1.5 * half_width) continue;
    s2 += s * s, s3 += s * s * s, s4 += s * s * s * s, h1 += h * s, h2 += h * s * s;
  }
  const Vec direction = best + normal * ((h1 * s4 - h2 * s3) / (s2 * s4 - s3 * s3));
  return direction * (1 / direction.length());
}

}  // namespace

std::vector<RidgePoint> find_ridges(const Exposure& exposure, std::uint32_t binning) {
  constexpr std::size_t tile = 36, max_crests = 60'000, max_points = 12'000;
  const Image image = smoothed(binned_root(exposure.image, binning));
  std::vector<Crest> crests;
  for (std::size_t top = margin + 2; top < image.shape.rows; top += tile) {
    for (std::size_t left = margin + 2; left < image.shape.columns; left += tile)
      add_crests(crests, image, top, left, tile);
  }
  std::ranges::stable_sort(crests, std::greater(), &Crest::contrast);
  crests.resize(std::min(crests.size(), max_crests));

  const double scale = binning, middle = (scale - 1) / 2;
  std::vector<Vec> places;
  places.reserve(crests.size());
  for (const Crest& crest : crests)
    places.push_back(position_at(exposure, crest.index * scale + Vec{middle, middle}) * (1 / scale));
  const std::vector<Vec> chosen = thinned(places, max_points);
  std::ranges::stable_sort(places, {}, &Vec::y);

  std::vector<RidgePoint> points;
  std::vector<Vec> steps;
  for (const Vec& place : chosen) {
    for (const double reach : {20, 40}) {
      steps.clear();
      for (auto other = std::ranges::lower_bound(places, place.y - reach, {}, &Vec::y);
           other != places.end() && other->y < place.y + reach; ++other) {
        const Vec step = *other - place;
        if (const double squared = step.dot(step); squared > 6 && squared < reach * reach)
          steps.push_back(step);
      }
      if (const auto direction = common_direction(steps, reach)) {
        points.push_back({place * scale, *direction});
        break;
      }
    }
  }
  return points;
}

}  // namespace scatterd::calibrate
