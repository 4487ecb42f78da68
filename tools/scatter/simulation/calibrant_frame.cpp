#include "tools/scatter/simulation/calibrant_frame.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "daemon/calibration/geometry/geometry.hpp"
#include "daemon/stages/xpcs/static_bins.hpp"
#include "proto/codecs/cbf.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/calibrate/calibrant.hpp"
#include "tools/scatter/simulation/powder_phase.hpp"

namespace scatterd {
namespace {

constexpr double strongest_ring = 5000, background = 20;

/// Gives the most that q changes from one pixel of a row to the next.
double q_of_one_pixel(const Geometry& geometry, Shape shape) {
  const std::vector<double> q = radial_positions(geometry, shape, "q_nm^-1");
  double most = 0;
  for (std::size_t i = 1; i < q.size(); ++i) {
    if (i % shape.columns != 0) most = std::max(most, std::abs(q[i] - q[i - 1]));
  }
  return most;
}

}  // namespace

std::vector<std::uint8_t> calibrant_cbf(const Sample& sample, std::uint64_t seed) {
  Sample standard{.detector = sample.detector, .shadow = sample.shadow};
  FrameFormat& format = standard.detector.format;
  format = {format.shape, Dtype::int32, Encoding::byte_offset};
  const Geometry geometry = parse_poni(sample.detector.poni_text, sample.detector.poni_folder);
  const std::vector<calibrate::Line> lines =
      calibrate::find_calibrant(sample.calibrant, geometry.wavelength.value()).lines;
  const double sigma = 0.8 * q_of_one_pixel(geometry, format.shape);
  if (!(sigma > 0)) throw InputError("a frame of one pixel cannot show a calibrant; raise --side");
  const double area_of_strength = strongest_ring * sigma * std::sqrt(2 * std::numbers::pi) /
                                  std::ranges::max(lines, {}, &calibrate::Line::strength).strength;
  PowderPattern rings(sigma);
  for (const calibrate::Line& line : lines)
    rings.add_line(20 * std::numbers::pi / line.spacing, area_of_strength * line.strength);
  standard.series.push_back({sample.calibrant, 1, [&](std::uint64_t) {
                               return Exposure{[&](double q) { return background + rings(q); }};
                             }});
  return make_cbf({format, sample_frames(standard, seed)[0][0]});
}

}  // namespace scatterd
