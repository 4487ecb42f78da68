#include "tools/scatter/calibrate/picture.hpp"

#include <png.h>

#include <array>
#include <numbers>
#include <stdexcept>

namespace scatterd::calibrate {
namespace {

// A pixel is an index into the palette, which has these colours after its greys.
enum Colour : std::uint8_t { left_out = 252, fitted, unused, beam };
constexpr std::size_t greys = left_out;
constexpr std::array<std::uint8_t, 12> colours{20, 30, 80, 255, 60, 40, 60, 170, 255, 255, 220, 0};

std::vector<std::uint8_t> grey_levels(const Image& image) {
  std::vector<double> valid;
  for (const float value : thinned(image.values, 100'003)) {
    if (!std::isnan(value)) valid.push_back(value);
  }
  const double low = quantile(valid, 0.02), range = std::max(quantile(valid, 0.999) - low, 1e-30);
  constexpr double contrast = 100;
  std::vector<std::uint8_t> levels(image.values.size(), left_out);
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (std::isnan(image.values[i])) continue;
    const double share = std::clamp((image.values[i] - low) / range, 0.0, 1.0);
    levels[i] = static_cast<std::uint8_t>((greys - 1) * std::log1p(contrast * share) / std::log1p(contrast));
  }
  return levels;
}

std::vector<std::uint8_t> encoded(const std::vector<std::uint8_t>& levels, Shape shape) {
  std::vector<std::uint8_t> palette;
  for (std::size_t grey = 0; grey < greys; ++grey)
    palette.insert(palette.end(), 3, static_cast<std::uint8_t>(grey));
  palette.insert(palette.end(), colours.begin(), colours.end());
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = shape.columns,
                .height = shape.rows,
                .format = PNG_FORMAT_RGB_COLORMAP,
                .flags = PNG_IMAGE_FLAG_FAST,
                .colormap_entries = 256};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<std::uint8_t> file(size);
  if (png_image_write_to_memory(&png, file.data(), &size, 0, levels.data(), 0, palette.data()) == 0)
    throw std::runtime_error(std::string("cannot make the picture: ") + png.message);
  file.resize(size);
  return file;
}

}  // namespace

std::vector<std::uint8_t> draw_rings(const Exposure& exposure, const Calibrant& calibrant,
                                     const Solution& solution) {
  constexpr double dash = 5 * std::numbers::pi / 180, half_width = 0.7, cross = 10;
  const std::vector<Line>& lines = calibrant.lines;
  std::vector<Colour> line_colours(lines.size(), unused);
  for (const Sighting& sighting : solution.sightings) line_colours[sighting.line] = fitted;
  const Pose& pose = solution.pose;
  const Conics conics = pose.conics();
  std::vector<std::uint8_t> levels = grey_levels(exposure.image);
  for (std::size_t pixel = 0; pixel < levels.size(); ++pixel) {
    const Vec step = exposure.position(pixel) - pose.centre;
    const auto [radius, gradient] = conics.at(exposure.position(pixel));
    const double reach = half_width * gradient.length();
    const auto line = std::ranges::lower_bound(lines, (radius - reach) / pose.distance, {}, &Line::tangent);
    if (line != lines.end() && line->tangent * pose.distance < radius + reach &&
        std::lround(step.angle() / dash) % 2 == 0) {
      levels[pixel] = line_colours[line - lines.begin()];
    }
    if (std::min(std::abs(step.y), std::abs(step.x)) < half_width && step.length() < cross)
      levels[pixel] = beam;
  }
  return encoded(levels, exposure.image.shape);
}

}  // namespace scatterd::calibrate
