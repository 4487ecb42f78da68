#pragma once

#include "daemon/calibration/geometry/detector.hpp"
#include "daemon/calibration/geometry/point.hpp"

namespace scatterd {

/// Where the pixels of frames of one shape lie on a detector, measured from its origin, a row at a time.
/// Orientation is applied: rows and columns are those of the frame. The detector must outlive it.
class Layout {
 public:
  /// Throws InputError naming both shapes if the detector cannot make frames of `shape`.
  Layout(const Detector& detector, Shape shape);

  Shape shape() const { return shape_; }

  /// Neighbours share their corners, unless the detector lists those of each pixel.
  bool shares_corners() const { return detector_->corners.empty(); }

  void centres(std::uint32_t row, std::vector<Point>& points) const;

  /// The corners on one side of a row: towards the row before (`side` 0) or after (1). Those of column j
  /// are at j and j + 1 if they are shared, else at 2j and 2j + 1.
  void corners(std::uint32_t row, std::uint32_t side, std::vector<Point>& points) const;

  /// The nominal area of a pixel, after binning.
  double pixel_area() const { return pitch_[0] * binning_[0] * pitch_[1] * binning_[1]; }

  /// The area of each pixel of a row, relative to `pixel_area`. It is 1 unless there is a spline.
  std::vector<double> relative_areas(std::uint32_t row) const;

  /// 1 for each pixel that is not sensitive, or is binned from one that is not.
  std::vector<std::uint8_t> mask() const;

 private:
  /// The parts of the pixels' positions that depend only on the column.
  struct Columns {
    std::vector<double> x;
    std::vector<SurfaceSampler> shifts;  ///< In y, then in x; empty without a spline.
  };

  void fit_to_shape();
  bool is_mirrored(std::size_t axis) const;
  double unbinned_index(std::size_t axis, double frame_index) const;
  double position(std::size_t axis, double index) const;
  Columns columns_at(double first, std::size_t count) const;
  void line(double row, const Columns& columns, std::vector<Point>& points) const;
  Point listed_corner(std::uint32_t row, std::uint32_t column, std::uint32_t down, std::uint32_t right) const;
  std::vector<std::uint8_t> dead_lines(std::size_t axis) const;
  void mask_outline(std::vector<std::uint8_t>& mask) const;

  const Detector* detector_;
  Shape shape_;
  Family family_;
  std::array<std::uint32_t, 2> size_, binning_;
  std::array<double, 2> pitch_{};  ///< The size of an unbinned pixel, in metres.
  Columns centres_, edges_;
};

}  // namespace scatterd
