// What pixels cover in the radial unit and in azimuth. Azimuths are in degrees. In a scene with a second
// unit, that unit takes the place of the azimuth, and does not wrap round.
#pragma once

#include <algorithm>
#include <cmath>

#include "daemon/calibration/geometry/layout.hpp"
#include "daemon/calibration/geometry/placement.hpp"
#include "daemon/calibration/geometry/units.hpp"
#include "scatterd/binning.hpp"

namespace scatterd {

struct Interval {
  double low = 0, high = 0;

  double middle() const { return (low + high) / 2; }
  bool is_finite() const { return std::isfinite(high - low); }
};

/// One coordinate of a pixel's four corners, in order round it.
using Corners = std::array<double, 4>;

inline Interval span_of(const Corners& c) {
  return {std::min(std::min(c[0], c[1]), std::min(c[2], c[3])),
          std::max(std::max(c[0], c[1]), std::max(c[2], c[3]))};
}

/// Everything that the footprints depend on. Threads share one, read-only.
struct Scene {
  Layout layout;
  Placement placement;
  RadialUnit unit;
  Split split;
  std::optional<RadialUnit> second;

  /// Says whether pixels that are split can lie on both sides of the missing wedge.
  bool has_wedge() const {
    return split != Split::no && (unit.jumps_at_wedge() || (second && second->jumps_at_wedge()));
  }
};

/// The two coordinates of some points.
struct Coordinates {
  std::vector<double> radial, azimuth;
};

/// The footprints of one row at a time. Going down the rows in order computes each shared corner once.
class RowFootprints {
 public:
  RowFootprints(const Scene& scene, bool with_azimuth);

  void load(std::uint32_t row);

  /// The pixel's radial extent: its centre if it is not split, a box round the centre that holds its corners
  /// (bbox), or the span of its corners (full).
  Interval radial(std::size_t column) const { return extent_along(&Line::radial, column); }

  /// The pixel's extent in azimuth, by the same rule. The middle is within ±180; an end may lie beyond.
  Interval azimuth(std::size_t column) const;

  Corners radial_corners(std::size_t column) const { return corners_of(&Line::radial, column); }

  /// The azimuths of the corners, each within ±180.
  Corners wrapped_azimuth_corners(std::size_t column) const { return corners_of(&Line::azimuth, column); }

  /// The azimuths of the corners, made continuous: if the pixel straddles ±180, some are shifted by 360.
  Corners azimuth_corners(std::size_t column) const;

  /// Says whether the missing wedge cuts the pixel in two. Its extent then spans the wedge, which it does not
  /// cover.
  bool is_cut(std::size_t column) const {
    if (!has_wedge_) return false;
    const std::size_t at = column * stride_;
    const int on_right =
        before_.is_right[at] + before_.is_right[at + 1] + after_.is_right[at] + after_.is_right[at + 1];
    return on_right % 4 != 0;
  }

  /// Gives the coordinates of `side` x `side` points that are spread evenly over a pixel that `is_cut`.
  Coordinates samples(std::size_t column, std::size_t side) const;

 private:
  struct Line : Coordinates {
    // These two are filled only if the scene has a wedge.
    std::vector<Point> points;
    std::vector<std::uint8_t> is_right;
  };

  Interval extent_along(std::vector<double> Coordinates::*coordinate, std::size_t column) const {
    if (scene_->split == Split::full || is_cut(column)) return span_of(corners_of(coordinate, column));
    const double centre = (centres_.*coordinate)[column];
    if (scene_->split == Split::no) return {centre, centre};
    const Interval corners = span_of(corners_of(coordinate, column));
    const double reach = std::max(corners.high - centre, centre - corners.low);
    return {centre - reach, centre + reach};
  }

  Corners corners_of(std::vector<double> Coordinates::*coordinate, std::size_t column) const {
    const double* before = &(before_.*coordinate)[column * stride_];
    const double* after = &(after_.*coordinate)[column * stride_];
    return {before[0], after[0], after[1], before[1]};
  }

  void evaluate(std::span<const Point> points, Coordinates& coordinates) const;
  void project_into(Line& line);

  const Scene* scene_;
  bool with_azimuth_, has_wedge_;
  std::size_t stride_;
  std::optional<std::uint32_t> next_row_;
  std::vector<Point> points_;
  Line centres_, before_, after_;
};

}  // namespace scatterd
