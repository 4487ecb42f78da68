#include "daemon/calibration/geometry/layout.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/calibration/geometry/geometry.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// The factor by which `whole` was binned along both axes to give `shape`; 0 if there is none.
std::uint32_t binning_between(Shape whole, Shape shape) {
  constexpr std::uint32_t coarsest = 16;
  for (std::uint32_t factor = 1; factor <= coarsest; ++factor) {
    if (Shape{shape.rows * factor, shape.columns * factor} == whole) return factor;
  }
  return 0;
}

}  // namespace

Layout::Layout(const Detector& detector, Shape shape)
    : detector_(&detector),
      shape_(checked_shape(shape.rows, shape.columns)),
      family_(detector.family),
      size_{shape.rows, shape.columns},
      binning_(detector.binning) {
  for (const std::size_t axis : {0, 1}) pitch_[axis] = detector.pixel[axis] / binning_[axis];
  fit_to_shape();
  centres_ = columns_at(0.5, shape.columns);
  edges_ = columns_at(0, std::size_t{shape.columns} + 1);
}

/// A detector known by name may also run in another of its modes, or with another binning.
void Layout::fit_to_shape() {
  const Shape expected = detector_->shape().value_or(shape_);
  if (expected == shape_) return;
  for (const Model& model : detector_->models) {
    if (model.shape != shape_ || model.shape == detector_->unbinned_shape) continue;
    for (const std::size_t axis : {0, 1})
      pitch_[axis] *= model.family.pixel_um[axis] / family_.pixel_um[axis];
    family_ = model.family;
    binning_ = {1, 1};
    return;
  }
  const std::uint32_t factor = binning_between(detector_->unbinned_shape.value_or(expected), shape_);
  // For a detector that it does not know, pyFAI saves the size of the binned pixels, but the unbinned shape.
  const bool is_plain = detector_->models.empty() && !detector_->spline && detector_->corners.empty() &&
                        detector_->mask.empty() && binning_ == std::array{1U, 1U};
  if (factor > 1 && is_plain) return;
  if (factor == 0 || detector_->models.empty()) {
    throw InputError("frames of {} do not fit the geometry, whose detector ({}) is {}", to_string(shape_),
                     detector_->name, to_string(expected));
  }
  binning_ = {factor, factor};
}

bool Layout::is_mirrored(std::size_t axis) const {
  return detector_->orientation == 1 || detector_->orientation == (axis == 0 ? 2 : 4);
}

double Layout::unbinned_index(std::size_t axis, double frame_index) const {
  return binning_[axis] * (is_mirrored(axis) ? size_[axis] - frame_index : frame_index);
}

double Layout::position(std::size_t axis, double index) const {
  const std::uint32_t module = family_.tiling[axis].module;
  const std::uint32_t modules =
      family_.trait == Trait::wide_borders ? size_[axis] * binning_[axis] / module : 0;
  if (modules < 2) return pitch_[axis] * index;
  // Each border between modules adds two pixel widths. `index` may lie part way through the nearest one.
  const double nearest = std::clamp(std::round(index / module), 1.0, modules - 1.0);
  return pitch_[axis] * (index + 2 * (nearest - 1) + std::clamp(index - (nearest * module - 1), 0.0, 2.0));
}

Layout::Columns Layout::columns_at(double first, std::size_t count) const {
  Columns columns;
  std::vector<double> indices;
  for (std::size_t i = 0; i < count; ++i) {
    indices.push_back(unbinned_index(1, first + double(i)));
    columns.x.push_back(position(1, indices.back()));
  }
  if (const auto& spline = detector_->spline) {
    columns.shifts = {SurfaceSampler(spline->shift_y, indices), SurfaceSampler(spline->shift_x, indices)};
  }
  return columns;
}

void Layout::line(double row, const Columns& columns, std::vector<Point>& points) const {
  const double index = unbinned_index(0, row), y = position(0, index);
  points.resize(columns.x.size());
  std::ranges::transform(columns.x, points.begin(), [=](double x) { return Point{y, x, 0}; });
  if (columns.shifts.empty()) return;
  const std::vector<double> along_y = columns.shifts[0].at(index), along_x = columns.shifts[1].at(index);
  for (std::size_t i = 0; i < points.size(); ++i) {
    points[i].y += pitch_[0] * along_y[i];
    points[i].x += pitch_[1] * along_x[i];
  }
}

Point Layout::listed_corner(std::uint32_t row, std::uint32_t column, std::uint32_t down,
                            std::uint32_t right) const {
  if (is_mirrored(0)) row = shape_.rows - 1 - row;
  if (is_mirrored(1)) column = shape_.columns - 1 - column;
  const std::size_t pixel = std::size_t{row} * shape_.columns + column, corner = right == 0 ? down : 3 - down;
  const float* zyx = &detector_->corners[pixel * corner_values + corner * 3];
  return {zyx[1], zyx[2], detector_->flat ? 0 : zyx[0]};
}

void Layout::centres(std::uint32_t row, std::vector<Point>& points) const {
  if (shares_corners()) return line(row + 0.5, centres_, points);
  points.resize(shape_.columns);
  for (std::uint32_t column = 0; column < shape_.columns; ++column) {
    Point mean;
    for (std::uint32_t corner = 0; corner < 4; ++corner) {
      const Point p = listed_corner(row, column, corner / 2, corner % 2);
      mean = {mean.y + p.y / 4, mean.x + p.x / 4, mean.z + p.z / 4};
    }
    points[column] = mean;
  }
}

void Layout::corners(std::uint32_t row, std::uint32_t side, std::vector<Point>& points) const {
  if (shares_corners()) return line(row + side, edges_, points);
  points.resize(2 * std::size_t{shape_.columns});
  for (std::uint32_t i = 0; i < points.size(); ++i) points[i] = listed_corner(row, i / 2, side, i % 2);
}

std::vector<double> Layout::relative_areas(std::uint32_t row) const {
  std::vector<double> areas(shape_.columns, 1);
  if (!detector_->spline) return areas;
  std::vector<Point> sides, before, after;
  line(row + 0.5, edges_, sides);
  line(row, centres_, before);
  line(row + 1, centres_, after);
  const double nominal = pixel_area();
  for (std::size_t i = 0; i < areas.size(); ++i) {
    areas[i] = std::abs((sides[i + 1].x - sides[i].x) * (after[i].y - before[i].y)) / nominal;
  }
  return areas;
}

std::vector<std::uint8_t> Layout::dead_lines(std::size_t axis) const {
  std::vector<std::uint8_t> dead(size_[axis]);
  if (family_.tiling[axis].module == 0) return dead;
  for (std::uint32_t index = 0; index < size_[axis] * binning_[axis]; ++index) {
    if (family_.tiling[axis].is_dead(index)) dead[index / binning_[axis]] = 1;
  }
  return dead;
}

void Layout::mask_outline(std::vector<std::uint8_t>& mask) const {
  const auto& spline = detector_->spline;
  const bool tapered = family_.trait == Trait::tapered;
  if (family_.trait != Trait::round && !(tapered && spline)) return;
  const double radius = std::floor(shape_.rows / 2.0), middle = std::floor(shape_.columns / 2.0);
  std::vector<Point> points;
  for (std::uint32_t row = 0; row < shape_.rows; ++row) {
    centres(row, points);
    for (std::uint32_t column = 0; column < shape_.columns; ++column) {
      bool outside = false;
      if (tapered && spline) {
        const double y = points[column].y / pitch_[0], x = points[column].x / pitch_[1];
        outside = x < spline->x_min || x > spline->x_max || y < spline->y_min || y > spline->y_max;
      } else {
        const double y = row + 0.5 - radius, x = column + 0.5 - middle;
        outside = y * y + x * x > radius * radius;
      }
      if (outside) mask[std::size_t{row} * shape_.columns + column] = 1;
    }
  }
}

std::vector<std::uint8_t> Layout::mask() const {
  const std::vector<std::uint8_t> dead_rows = dead_lines(0), dead_columns = dead_lines(1);
  std::vector<std::uint8_t> mask;
  mask.reserve(shape_.pixels());
  for (const std::uint8_t dead : dead_rows) {
    if (dead != 0) {
      mask.insert(mask.end(), shape_.columns, 1);
    } else {
      mask.insert(mask.end(), dead_columns.begin(), dead_columns.end());
    }
  }
  const std::size_t width = detector_->unbinned_shape.value_or(shape_).columns;
  for (std::size_t i = 0; i < detector_->mask.size(); ++i) {
    if (detector_->mask[i] == 0) continue;
    const std::size_t row = i / width / binning_[0], column = i % width / binning_[1];
    if (row < shape_.rows && column < shape_.columns) mask[row * shape_.columns + column] = 1;
  }
  mask_outline(mask);
  return mask;
}

std::optional<Shape> shape_of(const Geometry& geometry) {
  return geometry.detector->shape();
}

std::vector<std::uint8_t> detector_mask(const Geometry& geometry, Shape shape) {
  const Layout layout(*geometry.detector, shape);
  if (const Shape usual = shape_of(geometry).value_or(shape); usual != shape) {
    log_warning("the geometry's {} is {}; frames of {} are taken as another binning or mode of it",
                geometry.detector->name, to_string(usual), to_string(shape));
  }
  return layout.mask();
}

}  // namespace scatterd
