#include "daemon/stages/xpcs/static_bins.hpp"

#include <limits>

#include "daemon/base/numbers.hpp"
#include "daemon/base/parallel.hpp"
#include "daemon/calibration/geometry/footprints.hpp"
#include "daemon/stages/xpcs/pixel_blocks.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// Takes the number of pixels in each of a region's bins, and replaces it by the label that the bin gets.
void join_small_bins(std::span<std::uint32_t> bins) {
  std::uint32_t label = 0, gathered = 0;
  for (std::uint32_t& bin : bins) {
    gathered += bin;
    bin = label;
    if (gathered < 2 * least_block_pixels) continue;
    ++label;
    gathered = 0;
  }
  for (std::uint32_t& bin : bins) bin = std::min(bin, std::max(label, 1U) - 1);
}

}  // namespace

std::vector<double> radial_positions(const Geometry& geometry, Shape shape, std::string_view unit) {
  const Scene scene{Layout(*geometry.detector, shape), Placement(geometry),
                    RadialUnit(unit, geometry.wavelength), Split::no};
  std::vector<double> positions(shape.pixels());
  parallel_for(shape.rows, [&](std::size_t row) {
    RowFootprints footprints(scene, false);
    footprints.load(to_u32(row));
    for (std::size_t column = 0; column < shape.columns; ++column)
      positions[row * shape.columns + column] = footprints.radial(column).low;
  });
  return positions;
}

void cut_into_static_bins(Regions& regions, const XpcsConfig& xpcs, const std::optional<Geometry>& geometry,
                          Shape shape, std::string_view setting) {
  const std::size_t bins = xpcs.static_bins;
  regions.static_labels.clear();
  if (bins == 1) return;
  if (!geometry) {
    throw InputError("{} cuts the regions by q, which needs a geometry; without one it must be 1", setting);
  }
  if (bins * regions.count > most_static_bins) {
    throw InputError("{} is {}, but {} regions can have at most {} static bins each", setting, bins,
                     regions.count, most_static_bins / regions.count);
  }
  const std::string unit = xpcs.rings ? xpcs.rings->unit : geometry->wavelength ? "q_nm^-1" : "2th_deg";
  const std::vector<double> positions = radial_positions(*geometry, shape, unit);

  // These tables are by label, so their first entries take the pixels outside the regions.
  constexpr double far = std::numeric_limits<double>::infinity();
  std::vector<Interval> extents(regions.count + 1, {far, -far});
  for (std::size_t i = 0; i < positions.size(); ++i) {
    Interval& extent = extents[regions.labels[i]];
    extent = {std::min(extent.low, positions[i]), std::max(extent.high, positions[i])};
  }
  std::vector<std::uint32_t> table(extents.size() * bins);
  std::vector<std::uint32_t>& labels = regions.static_labels;
  labels.resize(positions.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const auto [low, high] = extents[regions.labels[i]];
    const double place = (positions[i] - low) / (high - low) * static_cast<double>(bins);
    if (regions.labels[i] != 0 && place > 0)
      labels[i] = to_u32(std::min(bins - 1, static_cast<std::size_t>(place)));
    ++table[regions.labels[i] * bins + labels[i]];
  }
  for (std::size_t first = 0; first < table.size(); first += bins)
    join_small_bins(std::span(table).subspan(first, bins));
  for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = table[regions.labels[i] * bins + labels[i]];
}

}  // namespace scatterd
