#include "daemon/calibration/geometry/detector.hpp"

#include "daemon/base/hash.hpp"
#include "proto/text.hpp"

namespace scatterd {

std::optional<Shape> Detector::shape() const {
  if (!unbinned_shape) return std::nullopt;
  return Shape{unbinned_shape->rows / binning[0], unbinned_shape->columns / binning[1]};
}

std::uint64_t Detector::checksum() const {
  const Shape whole = unbinned_shape.value_or(Shape{});
  Hash hash;
  hash.add(std::string_view(name)).add(whole.rows).add(whole.columns).add(orientation).add(family.trait);
  for (const std::size_t axis : {0, 1}) {
    const Tiling& tiling = family.tiling[axis];
    hash.add(binning[axis]).add(pixel[axis]).add(tiling.module).add(tiling.gap).add(tiling.seam);
  }
  if (sensor) hash.add(std::string_view(lowercase(sensor->material))).add(sensor->thickness.value_or(0));
  if (spline) {
    hash.add(spline->x_min).add(spline->y_min).add(spline->x_max).add(spline->y_max);
    for (const Surface* surface : {&spline->shift_x, &spline->shift_y}) {
      hash.add(surface->knots_x).add(surface->knots_y).add(surface->coefficients);
    }
  }
  return hash.add(corners).add(flat).add(mask).value();
}

}  // namespace scatterd
