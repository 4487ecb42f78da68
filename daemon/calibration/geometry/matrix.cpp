// The matrix is built in up to three sweeps over the detector: for the extent of the axes, to count each
// bin's entries, and to write them in place. Positions are computed afresh in each, which is cheap and
// needs no memory beside the matrix itself.
#include "daemon/calibration/geometry/matrix.hpp"

#include <atomic>
#include <limits>
#include <utility>

#include "daemon/base/log.hpp"
#include "daemon/base/parallel.hpp"
#include "daemon/calibration/geometry/splitter.hpp"
#include "daemon/config/second_axis.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t most_bins = std::size_t{1} << 26;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double float_step = 1 + double(std::numeric_limits<float>::epsilon());

/// Visits the pixels that are not masked. A band of rows is one thread's job, visited in order.
class Sweep {
 public:
  /// Each band will need a counter for each of `bins`, so there are fewer bands if those are many.
  Sweep(const Scene& scene, const std::vector<std::uint8_t>& mask, std::size_t bins)
      : scene_(scene), mask_(mask), shape_(scene.layout.shape()) {
    constexpr std::size_t most_counters = std::size_t{1} << 24, fewest_rows = 16;
    bands_ = std::min({4 * usable_cores(), shape_.rows / fewest_rows, most_counters / bins});
    bands_ = std::max<std::size_t>(bands_, 1);
  }

  std::size_t bands() const { return bands_; }
  Split split() const { return scene_.split; }

  /// Calls `visit(footprints, column, pixel)` for each unmasked pixel, with the footprints of its row.
  template <class Visit>
  void over_band(std::size_t band, bool with_azimuth, Visit&& visit) const {
    RowFootprints footprints(scene_, with_azimuth);
    const std::size_t end = shape_.rows * (band + 1) / bands_;
    for (std::size_t row = shape_.rows * band / bands_; row < end; ++row) {
      const std::span masked(&mask_[row * shape_.columns], shape_.columns);
      if (std::ranges::find(masked, 0) == masked.end()) continue;
      footprints.load(static_cast<std::uint32_t>(row));
      for (std::size_t column = 0; column < masked.size(); ++column) {
        if (masked[column] == 0) visit(footprints, column, row * masked.size() + column);
      }
    }
  }

  /// Calls `take(pixel, shares)` for each unmasked pixel of the band, with the pixel's weights in its bins.
  template <class Take>
  void split_band(std::size_t band, const BinGrid& grid, Take&& take) const {
    Splitter splitter(grid, split());
    over_band(band, grid.needs_azimuth(split()),
              [&](const RowFootprints& row, std::size_t column, std::size_t pixel) {
                take(static_cast<std::uint32_t>(pixel), splitter.shares(row, column));
              });
  }

 private:
  const Scene& scene_;
  const std::vector<std::uint8_t>& mask_;
  Shape shape_;
  std::size_t bands_;
};

struct Extent {
  Interval radial{infinity, -infinity}, azimuth{infinity, -infinity};
};

void widen(Interval& whole, Interval part) {
  if (part.is_finite()) whole = {std::min(whole.low, part.low), std::max(whole.high, part.high)};
}

Extent extent_of(const Sweep& sweep, bool with_azimuth) {
  std::vector<Extent> parts(sweep.bands());
  const bool by_corners = sweep.split() == Split::full;
  parallel_for(sweep.bands(), [&](std::size_t band) {
    Extent part;
    sweep.over_band(band, with_azimuth, [&](const RowFootprints& row, std::size_t column, std::size_t) {
      widen(part.radial, row.radial(column));
      if (!with_azimuth) return;
      widen(part.azimuth, by_corners ? span_of(row.wrapped_azimuth_corners(column)) : row.azimuth(column));
    });
    parts[band] = part;
  });
  Extent whole;
  for (const Extent& part : parts) {
    widen(whole.radial, part.radial);
    widen(whole.azimuth, part.azimuth);
  }
  if (!whole.radial.is_finite()) throw InputError("every pixel is masked, so there is nothing to integrate");
  return whole;
}

/// Where logarithmic bins start by default: just below the lowest centre of a pixel that does not reach down
/// to 0. A pixel that the beam meets can lie at any tiny value, and would leave most of the bins empty.
double lowest_log_edge(Scene scene, const std::vector<std::uint8_t>& mask) {
  scene.split = Split::bbox;
  const Sweep sweep(scene, mask, 1);
  std::vector<double> lowest(sweep.bands(), infinity);
  parallel_for(sweep.bands(), [&](std::size_t band) {
    double least = infinity;
    sweep.over_band(band, false, [&](const RowFootprints& row, std::size_t column, std::size_t) {
      if (const Interval box = row.radial(column); box.low > 0) least = std::min(least, box.middle());
    });
    lowest[band] = least;
  });
  const double edge = std::ranges::min(lowest);
  if (edge == infinity) throw InputError("log spacing finds no unmasked pixel that is clear of the beam");
  return edge / float_step;
}

/// pyFAI moves the upper end out by one step of a float, so that the highest value is in the last bin.
Axis axis_over(Interval range, std::uint32_t bins, Spacing spacing, std::string_view what) {
  const Interval opened{range.low, range.high > 0 ? range.high * float_step : range.high / float_step};
  if (!opened.is_finite() || !std::isnormal(opened.high - opened.low) || opened.high < opened.low) {
    throw InputError("the {} range from {} to {} is empty", what, range.low, range.high);
  }
  return {opened, bins, spacing};
}

/// The box round a pixel can reach below 0, even in a unit that does not.
double lowest_of(Interval extent, const RadialUnit& unit) {
  return unit.can_be_negative() ? extent.low : std::max(extent.low, 0.0);
}

Binning with_ranges(Binning binning, const Scene& scene, const std::vector<std::uint8_t>& mask) {
  check_spacing(binning);
  const bool find_azimuth = binning.azimuth_bins > 0 && !binning.azimuth_range && !binning.azimuth_extent;
  std::optional<SecondAxis>& second = binning.second_axis;
  const bool find_second = second && second->bins > 0 && !second->range;
  if (binning.radial_range && !find_azimuth && !find_second) return binning;
  const auto [radial, azimuth] = extent_of(Sweep(scene, mask, 1), find_azimuth || find_second);
  if (!binning.radial_range) {
    const bool is_log = binning.spacing == Spacing::log;
    binning.radial_range = {is_log ? lowest_log_edge(scene, mask) : lowest_of(radial, scene.unit),
                            radial.high};
  }
  if (find_second) second->range = {lowest_of(azimuth, scene.second.value()), azimuth.high};
  if (find_azimuth) binning.azimuth_extent = {std::max(azimuth.low, -180.0), std::min(azimuth.high, 180.0)};
  return binning;
}

/// `binning` must have its ranges filled in by `with_ranges`.
BinGrid grid_of(const Binning& binning) {
  const bool is_cake = binning.azimuth_bins > 0;
  const auto [low, high] = binning.radial_range.value();
  BinGrid grid{axis_over({low, high}, binning.bins, binning.spacing, "radial"), Axis({-180, 180}, 1),
               std::nullopt, is_cake};
  if (const auto& second = binning.second_axis; second && second->range) {
    const auto [from, to] = *second->range;
    grid.azimuthal = axis_over({from, to}, std::max(second->bins, 1U), Spacing::linear, "second axis'");
    grid.is_cake = grid.fixed_azimuth = true;
  } else if (const auto& range = binning.azimuth_range) {
    const Sector& sector = grid.sector.emplace((*range)[0], (*range)[1]);
    grid.azimuthal = Axis(sector.range(), std::max(binning.azimuth_bins, 1U));
  } else if (is_cake) {
    const auto [from, to] = binning.azimuth_extent.value();
    grid.azimuthal = axis_over({from, to}, binning.azimuth_bins, Spacing::linear, "azimuth");
  }
  return grid;
}

Scene scene_of(const Geometry& geometry, Shape shape, const std::vector<std::uint8_t>& mask,
               const Binning& binning) {
  const Grazing grazing = binning.grazing.value_or(Grazing());
  Scene scene{Layout(*geometry.detector, shape), Placement(geometry),
              RadialUnit(binning.unit, geometry.wavelength, grazing), binning.split};
  if (binning.second_axis) scene.second.emplace(binning.second_axis->unit, geometry.wavelength, grazing);
  if (mask.size() != shape.pixels()) {
    throw InputError("the mask has {} pixels, but frames are {}", mask.size(), to_string(shape));
  }
  return scene;
}

/// Indexed as [band][bin].
using Counters = std::vector<std::vector<std::uint32_t>>;

/// Throws InputError as soon as the total is known to exceed `limit`.
Counters count_entries(const Sweep& sweep, const BinGrid& grid, std::size_t bins, std::size_t limit) {
  Counters counters(sweep.bands());
  std::atomic<std::size_t> total = 0;
  const auto add_to_total = [&](std::size_t entries) {
    if ((total += entries) <= limit) return;
    throw InputError(
        "the integration's matrix would have more than {} entries; use fewer bins or no pixel "
        "splitting, or raise limits.matrix_entries",
        limit);
  };
  parallel_for(sweep.bands(), [&](std::size_t band) {
    constexpr std::size_t between_checks = 65536;
    std::vector<std::uint32_t> counts(bins);
    std::size_t entries = 0;
    sweep.split_band(band, grid, [&](std::uint32_t, const std::vector<Share>& shares) {
      for (const Share& share : shares) ++counts[share.bin];
      entries += shares.size();
      if (entries >= between_checks) add_to_total(std::exchange(entries, 0));
    });
    add_to_total(entries);
    counters[band] = std::move(counts);
  });
  return counters;
}

/// Turns each count into the place of the band's first entry in that bin, and returns the bins' offsets.
std::vector<std::uint32_t> assign_places(Counters& counters, std::size_t bins) {
  std::vector<std::uint32_t> offsets(bins + 1);
  std::uint32_t next = 0;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    for (std::vector<std::uint32_t>& band : counters) next += std::exchange(band[bin], next);
    offsets[bin + 1] = next;
  }
  return offsets;
}

}  // namespace

Binning with_axes_of(const Geometry& geometry, Shape shape, const std::vector<std::uint8_t>& mask,
                     const Binning& binning) {
  const Scene scene = scene_of(geometry, shape, mask, binning);
  return with_ranges(binning, scene, mask);
}

Matrix build_matrix(const Geometry& geometry, Shape shape, const std::vector<std::uint8_t>& mask,
                    const Binning& binning, std::size_t max_entries) {
  const Scene scene = scene_of(geometry, shape, mask, binning);
  const std::size_t bins = std::size_t{binning.bins} * std::max(second_bins(binning), 1U);
  if (bins == 0 || bins > most_bins) {
    throw InputError("an integration has {} bins in all; it may have 1 to {}", bins, most_bins);
  }
  const Sweep sweep(scene, mask, bins);
  BinGrid grid = grid_of(with_ranges(binning, scene, mask));
  grid.fixed_azimuth |= binning.azimuth_extent.has_value();
  Counters places = count_entries(
      sweep, grid, bins, std::min<std::size_t>(max_entries, std::numeric_limits<std::uint32_t>::max()));

  Matrix matrix;
  matrix.offsets = assign_places(places, bins);
  matrix.radial = grid.radial.centres();
  if (second_bins(binning) > 0) matrix.azimuthal = grid.azimuthal.centres();
  matrix.pixels.resize(matrix.offsets.back());
  matrix.weights.resize(matrix.offsets.back());
  parallel_for(sweep.bands(), [&](std::size_t band) {
    sweep.split_band(band, grid, [&](std::uint32_t pixel, const std::vector<Share>& shares) {
      for (const Share& share : shares) {
        const std::uint32_t place = places[band][share.bin]++;
        matrix.pixels[place] = pixel;
        matrix.weights[place] = share.weight;
      }
    });
  });
  if (matrix.pixels.empty())
    log_warning("no pixel lies within the ranges of an integration in {}", binning.unit);
  return matrix;
}

}  // namespace scatterd
