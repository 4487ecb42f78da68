#include "daemon/service/page/drawn_mask.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/files.hpp"
#include "daemon/base/numbers.hpp"
#include "daemon/formats/image.hpp"
#include "daemon/formats/npy_header.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "drawn-mask-";
constexpr std::size_t most_corners = 20'000, most_polygons = 100;
constexpr double farthest = 1e9;

using Polygon = std::vector<std::array<double, 2>>;

std::vector<Polygon> polygons_in(const Json& request) {
  const auto polygons = required_member(request, "polygons").get<std::vector<Polygon>>();
  std::size_t corners = 0;
  for (const Polygon& polygon : polygons) {
    corners += polygon.size();
    for (const auto& [x, y] : polygon) {
      if (!(std::abs(x) + std::abs(y) < farthest)) throw InputError("a corner is far outside the frame");
    }
  }
  if (polygons.size() > most_polygons || corners > most_corners)
    throw InputError("the limit is {} shapes with {} corners in all", most_polygons, most_corners);
  return polygons;
}

/// Masks the pixels of one row that lie between the polygon's first and second crossing, its third and
/// fourth, and so on.
void fill_row(const Polygon& polygon, double y, std::span<std::uint8_t> row) {
  std::vector<double> crossings;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const auto [x0, y0] = polygon[i];
    const auto [x1, y1] = polygon[(i + 1) % polygon.size()];
    if ((y0 <= y) != (y1 <= y)) crossings.push_back(x0 + (y - y0) / (y1 - y0) * (x1 - x0));
  }
  std::ranges::sort(crossings);
  const auto pixel_after = [&](double x) {
    return row.begin() + std::lround(std::clamp(std::ceil(x), 0.0, static_cast<double>(row.size())));
  };
  for (std::size_t i = 0; i + 1 < crossings.size(); i += 2)
    std::fill(pixel_after(crossings[i]), pixel_after(crossings[i + 1]), 1);
}

}  // namespace

bool is_drawn_mask(const fs::path& file) {
  return file.filename().string().starts_with(prefix) && file.extension() == ".npy";
}

fs::path write_drawn_mask(const Json& request, const Config& config, const fs::path& former,
                          const fs::path& folder) {
  const auto [rows, columns] = dimensions_of(required_member(request, "shape"));
  if (rows == 0 || columns == 0 || rows > config.limits.pixels / columns)
    throw InputError("the frame must have from 1 to {} pixels", config.limits.pixels);
  const std::vector<Polygon> polygons = polygons_in(request);

  const Shape shape{to_u32(rows), to_u32(columns)};
  const std::string header = npy_header_for("|u1", shape);
  std::vector<std::uint8_t> content(header.begin(), header.end());
  content.resize(header.size() + rows * columns);
  const std::span pixels = std::span(content).subspan(header.size());
  if (!former.empty()) {
    const Image kept = read_image(former.string());
    if (kept.shape != shape)
      throw InputError("the mask that was drawn before is for frames of another shape");
    std::ranges::transform(kept.values, pixels.begin(), [](float value) { return value != 0; });
  }
  // `flip_mask` applies to every mask of the config.
  const bool is_flipped = config.corrections.flip_mask.value_or(false);
  for (std::size_t row = 0; row < rows; ++row) {
    for (const Polygon& polygon : polygons) {
      fill_row(polygon, static_cast<double>(row),
               pixels.subspan((is_flipped ? rows - 1 - row : row) * columns, columns));
    }
  }

  // Former masks stay as they are, since result files and FILE.previous name them.
  fs::path path;
  for (int number = 1; path.empty() || fs::exists(path); ++number)
    path = folder / fmt::format("{}{}.npy", prefix, number);
  write_new_file(path, content);
  return path;
}

}  // namespace scatterd
