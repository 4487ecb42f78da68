// Pixel splitting: divides a pixel among the bins that it covers.
#pragma once

#include "daemon/calibration/geometry/footprints.hpp"

namespace scatterd {

/// Throws InputError if the bins are logarithmic, and their unit or range is not positive.
void check_spacing(const Binning& binning);

/// Bins over an interval, which are equal or have edges in a constant ratio.
class Axis {
 public:
  Axis(Interval range, std::uint32_t bins, Spacing spacing = Spacing::linear);

  std::uint32_t bins() const { return bins_; }
  std::vector<double> centres() const;

  /// Converts a value to a place from 0 to `bins`. It is linear for any spacing, so that a pixel is shared
  /// by what it covers in the unit itself.
  double place(double value) const { return (value - low_) * per_unit_; }
  Interval place(Interval values) const { return {place(values.low), place(values.high)}; }

  /// The place where `bin` starts, which is its number if the bins are equal.
  double edge(std::uint32_t bin) const { return edges_.empty() ? bin : edges_[bin]; }

  bool touches(Interval places) const { return places.high >= 0 && places.low < bins_ && places.is_finite(); }
  std::uint32_t nearest_bin(double place) const {
    if (!edges_.empty()) return nearest_unequal_bin(place);
    return static_cast<std::uint32_t>(std::min(std::max(place, 0.0), bins_ - 1.0));
  }

 private:
  std::uint32_t nearest_unequal_bin(double place) const;

  double low_, per_unit_;
  std::uint32_t bins_;
  double log_ratio_ = 0;       ///< The logarithm of the ratio of two edges, or 0 for equal bins.
  std::vector<double> edges_;  ///< Their places; empty for equal bins.
};

/// An arc of azimuth in degrees, anticlockwise from one angle to another, wherever it starts. Equal
/// angles, or two that are a turn apart, give the whole circle.
class Sector {
 public:
  Sector(double from, double to);

  /// The arc as a rising interval that starts at `from`, unwrapped.
  Interval range() const { return range_; }

  /// The arc holds its start but not its end, so arcs that tile the circle hold each angle exactly once.
  bool holds(double azimuth) const;

  /// The multiple of 360 to add to `azimuth` to bring it nearest to `range`.
  double turns_towards(double azimuth) const;

 private:
  double start_, end_;  ///< From -180 up to 180.
  Interval range_;
};

struct Share {
  std::uint32_t bin;
  float weight;
};

/// The bins of a matrix. A curve has one bin in azimuth. A map is a cake whose azimuth is its second unit,
/// and a line cut is such a cake with one bin in that.
struct BinGrid {
  Axis radial, azimuthal;
  std::optional<Sector> sector;
  bool is_cake = false;
  /// The azimuthal axis was taken from another geometry, or is a second unit's, so pixels may lie outside it.
  bool fixed_azimuth = false;

  bool needs_azimuth(Split split) const { return is_cake || sector || split == Split::full; }
};

/// The weights of a pixel add up to 1 if it touches the grid at all: as in pyFAI, no weight is lost where a
/// pixel overhangs the grid. Only a pixel that the missing wedge cuts is shared by where its parts really
/// lie.
class Splitter {
 public:
  Splitter(const BinGrid& grid, Split split) : grid_(grid), split_(split) {}

  /// Returns the pixel's weight in each bin that it covers, each bin once. Valid until the next call.
  const std::vector<Share>& shares(const RowFootprints& row, std::size_t column);

 private:
  void add(std::uint32_t bin, double weight);
  void share_samples(const Coordinates& samples);
  void share_box(Interval radial, Interval azimuthal);
  void share_polygon(Corners radial, Corners azimuthal);

  BinGrid grid_;
  Split split_;
  std::vector<Share> shares_;
};

}  // namespace scatterd
