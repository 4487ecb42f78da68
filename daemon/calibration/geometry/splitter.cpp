#include "daemon/calibration/geometry/splitter.hpp"

#include "daemon/config/second_axis.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// A pixel that the missing wedge cuts is sampled at so many points along each side.
constexpr std::size_t samples_on_side = 16;

double wrapped(double degrees) {
  const double rest = std::remainder(degrees, 360);
  return rest == 180 ? -180 : rest;
}

/// Calls `take(bin, weight)` for the bins that an interval covers evenly.
template <class Take>
inline void spread(const Axis& axis, Interval places, Take&& take) {
  const std::uint32_t first = axis.nearest_bin(places.low), last = axis.nearest_bin(places.high);
  if (first == last) return take(first, 1.0);
  const double each = 1 / (places.high - places.low);
  take(first, each * (axis.edge(first + 1) - places.low));
  for (std::uint32_t bin = first + 1; bin < last; ++bin)
    take(bin, each * (axis.edge(bin + 1) - axis.edge(bin)));
  if (places.high > axis.edge(last)) take(last, each * (places.high - axis.edge(last)));
}

/// The mean of max(0, y) while y goes linearly from `a` to `b`.
double mean_above_zero(double a, double b) {
  if (a >= 0 && b >= 0) return (a + b) / 2;
  if (a <= 0 && b <= 0) return 0;
  const double top = std::max(a, b);
  return top * top / (2 * std::abs(a - b));
}

/// The part of a quadrilateral between x = left and x = right.
class Slice {
 public:
  Slice(const Corners& x, const Corners& y, double left, double right) {
    for (std::size_t i = 0; i < 4; ++i) {
      const std::size_t next = (i + 1) % 4;
      const double from = std::clamp(x[i], left, right), to = std::clamp(x[next], left, right);
      if (from == to) continue;
      const double slope = (y[next] - y[i]) / (x[next] - x[i]);
      edges_[count_++] = {to - from, y[i] + slope * (from - x[i]), y[i] + slope * (to - x[i])};
    }
  }

  /// The area above y = `level`. Its sign depends on the direction in which the corners go round.
  double area_above(double level) const {
    double area = 0;
    for (const Edge& edge : std::span(edges_).first(count_)) {
      area += edge.run * mean_above_zero(edge.y_from - level, edge.y_to - level);
    }
    return area;
  }

 private:
  struct Edge {
    double run, y_from, y_to;
  };
  std::array<Edge, 4> edges_;
  std::size_t count_ = 0;
};

}  // namespace

void check_spacing(const Binning& binning) {
  if (binning.spacing != Spacing::log) return;
  constexpr double any_wavelength = 1e-10;
  if (is_fibre_unit(binning.unit)) {
    if (!binning.radial_range)
      throw InputError("log spacing needs a radial_range above 0, since {} can be negative", binning.unit);
  } else if (RadialUnit(binning.unit, any_wavelength).can_be_negative()) {
    throw InputError("log spacing needs a unit that is positive, such as q_nm^-1, but {} can be negative",
                     binning.unit);
  }
  if (binning.radial_range && !((*binning.radial_range)[0] > 0)) {
    throw InputError("log spacing needs a radial_range that starts above 0, not at {}",
                     (*binning.radial_range)[0]);
  }
}

Axis::Axis(Interval range, std::uint32_t bins, Spacing spacing)
    : low_(range.low), per_unit_(bins / (range.high - range.low)), bins_(bins) {
  if (spacing == Spacing::linear) return;
  log_ratio_ = (std::log(range.high) - std::log(range.low)) / bins;
  edges_.assign(std::size_t{bins} + 1, 0);
  for (std::uint32_t bin = 1; bin < bins; ++bin)
    edges_[bin] = place(std::exp(std::log(low_) + bin * log_ratio_));
  edges_.back() = bins;
}

std::uint32_t Axis::nearest_unequal_bin(double place) const {
  const std::span inner = std::span(edges_).subspan(1, bins_ - 1);
  return static_cast<std::uint32_t>(std::ranges::upper_bound(inner, place) - inner.begin());
}

std::vector<double> Axis::centres() const {
  std::vector<double> centres(bins_);
  for (std::uint32_t bin = 0; bin < bins_; ++bin) {
    centres[bin] =
        edges_.empty() ? low_ + (bin + 0.5) / per_unit_ : std::exp(std::log(low_) + (bin + 0.5) * log_ratio_);
  }
  return centres;
}

Sector::Sector(double from, double to) : start_(wrapped(from)), end_(wrapped(to)) {
  constexpr double rounding = 1e-9;
  if (std::abs(to - from) >= 360 - rounding) end_ = start_;
  range_ = {from, from + (end_ - start_) + (end_ > start_ ? 0 : 360)};
}

bool Sector::holds(double azimuth) const {
  if (azimuth >= 180) azimuth -= 360;
  return start_ < end_ ? azimuth >= start_ && azimuth < end_ : azimuth >= start_ || azimuth < end_;
}

double Sector::turns_towards(double azimuth) const {
  return -360 * std::floor((azimuth - range_.middle() + 180) / 360);
}

const std::vector<Share>& Splitter::shares(const RowFootprints& row, std::size_t column) {
  shares_.clear();
  if (row.is_cut(column)) {
    share_samples(row.samples(column, samples_on_side));
    return shares_;
  }
  const Interval radial = grid_.radial.place(row.radial(column));
  if (!grid_.radial.touches(radial)) return shares_;

  Interval azimuthal;
  double turns = 0;
  if (grid_.is_cake || grid_.sector) {
    const Interval azimuth = row.azimuth(column);
    if (grid_.sector) turns = grid_.sector->turns_towards(azimuth.middle());
    azimuthal = grid_.azimuthal.place({azimuth.low + turns, azimuth.high + turns});
    const bool outside = grid_.sector && split_ == Split::no
                             ? !grid_.sector->holds(azimuth.low)
                             : (grid_.sector || grid_.fixed_azimuth) && !grid_.azimuthal.touches(azimuthal);
    if (outside || !azimuthal.is_finite()) return shares_;
  }

  const auto in_one_bin = [](const Axis& axis, Interval places) {
    return axis.nearest_bin(places.low) == axis.nearest_bin(places.high);
  };
  if (split_ == Split::full &&
      !(in_one_bin(grid_.radial, radial) && in_one_bin(grid_.azimuthal, azimuthal))) {
    Corners x = row.radial_corners(column), y = row.azimuth_corners(column);
    for (double& value : x) value = grid_.radial.place(value);
    for (double& value : y) value = grid_.azimuthal.place(value + turns);
    share_polygon(x, y);
  }
  // Without full splitting, or if the polygon is within one bin or has no area, the bounding box is used.
  if (shares_.empty()) share_box(radial, azimuthal);
  return shares_;
}

inline void Splitter::add(std::uint32_t bin, double weight) {
  Share& share = shares_.emplace_back();
  share.bin = bin;
  share.weight = static_cast<float>(weight);
}

void Splitter::share_samples(const Coordinates& samples) {
  const float each = 1 / static_cast<float>(samples.radial.size());
  for (std::size_t i = 0; i < samples.radial.size(); ++i) {
    const double x = grid_.radial.place(samples.radial[i]);
    const double y = grid_.is_cake ? grid_.azimuthal.place(samples.azimuth[i]) : 0;
    if (!grid_.radial.touches({x, x}) || !grid_.azimuthal.touches({y, y})) continue;
    const std::uint32_t bin =
        grid_.azimuthal.nearest_bin(y) * grid_.radial.bins() + grid_.radial.nearest_bin(x);
    if (const auto known = std::ranges::find(shares_, bin, &Share::bin); known != shares_.end()) {
      known->weight += each;
    } else {
      add(bin, each);
    }
  }
}

void Splitter::share_box(Interval radial, Interval azimuthal) {
  if (!grid_.is_cake) {
    return spread(grid_.radial, radial, [&](std::uint32_t ring, double along) { add(ring, along); });
  }
  spread(grid_.azimuthal, azimuthal, [&](std::uint32_t sector, double across) {
    spread(grid_.radial, radial, [&](std::uint32_t ring, double along) {
      add(sector * grid_.radial.bins() + ring, across * along);
    });
  });
}

void Splitter::share_polygon(Corners radial, Corners azimuthal) {
  if (grid_.is_cake) {
    for (double& x : radial) x = std::clamp<double>(x, 0, grid_.radial.bins());
    for (double& y : azimuthal) y = std::clamp<double>(y, 0, grid_.azimuthal.bins());
  }
  const Interval xs = span_of(radial), ys = span_of(azimuthal);
  const std::uint32_t first_sector = grid_.azimuthal.nearest_bin(ys.low);
  const std::uint32_t last_sector = grid_.azimuthal.nearest_bin(ys.high);
  const std::uint32_t last_ring = grid_.radial.nearest_bin(xs.high);
  // Rounding gives a tiny area to cells that the polygon misses; those are skipped.
  const double negligible = 1e-10 * std::min(1.0, xs.high - xs.low) * (ys.high - ys.low);
  double total = 0;
  for (std::uint32_t ring = grid_.radial.nearest_bin(xs.low); ring <= last_ring; ++ring) {
    const Slice slice(radial, azimuthal, grid_.radial.edge(ring), grid_.radial.edge(ring + 1));
    double remaining = slice.area_above(ys.low);
    for (std::uint32_t sector = first_sector; sector <= last_sector; ++sector) {
      const double beyond = sector == last_sector ? 0 : slice.area_above(sector + 1);
      const auto area = static_cast<float>(std::abs(remaining - beyond));
      remaining = beyond;
      if (!(area > negligible)) continue;
      add(sector * grid_.radial.bins() + ring, area);
      total += area;
    }
  }
  for (Share& share : shares_) share.weight = static_cast<float>(share.weight / total);
}

}  // namespace scatterd
