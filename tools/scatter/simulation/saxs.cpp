// Spheres in solution, measured between two runs of their buffer.
#include <fmt/format.h>

#include <cmath>

#include "daemon/calibration/geometry/geometry.hpp"
#include "daemon/stages/xpcs/static_bins.hpp"
#include "proto/codecs/cbf.hpp"
#include "proto/codecs/codecs.hpp"
#include "tools/scatter/simulation/sample.hpp"

namespace scatterd {
namespace {

constexpr Station station{.distance = 0.9, .wavelength = 1e-10, .beam_row = 0.42, .beam_column = 0.47};
constexpr std::uint64_t usual_length = 20;

// Lengths are in nm. Intensities are counts in a pixel, for a monitor and a transmission of 1.
constexpr double sphere_rg = 3, sphere_i0 = 200;
constexpr double aggregate_rg = 8, aggregate_i0_per_frame = 40;
constexpr double buffer_transmission = 0.62, sample_transmission = 0.55;
constexpr double liquid_beside_bubble = 0.9;

/// The liquid's scattering is flat, and that of the capillary rises towards the beam.
double buffer(double q) {
  return 40 + 0.05 / (q * q * q);
}

double spheres(double q) {
  const double x = q * sphere_rg * std::sqrt(5.0 / 3);
  const double amplitude = 3 * (std::sin(x) - x * std::cos(x)) / (x * x * x);
  return sphere_i0 * amplitude * amplitude;
}

double aggregates(double q) {
  return aggregate_i0_per_frame * std::exp(-q * q * aggregate_rg * aggregate_rg / 3);
}

/// The surface of a bubble scatters by Porod's law.
double bubble(double q) {
  return 0.02 / (q * q * q * q);
}

/// What befalls the sample's series: a bubble passes, and the beam damages the last quarter of the frames.
struct Mishaps {
  std::optional<std::uint64_t> bubble;
  std::uint64_t first_damaged;

  explicit Mishaps(std::uint64_t length) : first_damaged(length - length / 4) {
    if (length >= 4) bubble = length / 3;
  }
};

Exposure exposure_of(Curve curve, double monitor, double transmission) {
  return {[=, curve = std::move(curve)](double q) { return monitor * transmission * curve(q); },
          monitor,
          {transmission}};
}

Exposure sample_exposure(const Mishaps& mishaps, std::uint64_t id, double monitor) {
  if (id == mishaps.bubble) {
    return exposure_of([](double q) { return liquid_beside_bubble * (buffer(q) + spheres(q)) + bubble(q); },
                       monitor, std::pow(sample_transmission, liquid_beside_bubble));
  }
  const double dose = id < mishaps.first_damaged ? 0 : static_cast<double>(id - mishaps.first_damaged + 1);
  return exposure_of([=](double q) { return buffer(q) + spheres(q) + std::min(dose, 100.0) * aggregates(q); },
                     monitor, sample_transmission);
}

/// The beam weakens by a tenth from one series to the next, and varies by up to 8% between frames.
double monitor_of(std::uint64_t seed, int series, std::uint64_t id) {
  const double uniform = static_cast<double>(scrambled(scrambled(~seed - series) + id) >> 11) * 0x1p-53;
  return (1.1 - 0.1 * series) * (0.92 + 0.16 * uniform);
}

/// The shadow of a disc that reaches q = 0.06/nm, and of the arm that holds it.
std::vector<std::uint8_t> beam_stop(const Workload& detector) {
  const Shape shape = detector.format.shape;
  const std::vector<double> q = radial_positions(parse_poni(detector.poni_text, {}), shape, "q_nm^-1");
  std::vector<std::uint8_t> shadow(q.size());
  for (std::uint32_t row = 0; row < shape.rows; ++row) {
    for (std::uint32_t column = 0; column < shape.columns; ++column) {
      const bool is_arm = (row + 0.5) / shape.rows < station.beam_row &&
                          std::abs((column + 0.5) / shape.columns - station.beam_column) < 0.008;
      const std::size_t pixel = std::size_t{row} * shape.columns + column;
      shadow[pixel] = is_arm || q[pixel] < 0.06 ? 1 : 0;
    }
  }
  return shadow;
}

std::string cbf_of(const std::vector<std::uint8_t>& mask, Shape shape) {
  const FrameFormat format{shape, Dtype::int32, Encoding::byte_offset};
  const std::vector<std::int32_t> pixels(mask.begin(), mask.end());
  return std::string(text_of(make_cbf({format, encode_frame(format, bytes_of(std::span(pixels)))})));
}

std::string truth_of(const Mishaps& mishaps, std::uint64_t length) {
  std::string truth = fmt::format("spheres: Rg {} nm, I(0) {}\n", sphere_rg, sphere_i0);
  if (mishaps.bubble) {
    truth += fmt::format("sample: frame {} has a bubble, and frames {} to {} are damaged\n", *mishaps.bubble,
                         mishaps.first_damaged, length - 1);
  }
  return truth;
}

}  // namespace

Sample saxs_sample(const SampleOptions& options) {
  const std::uint64_t length = options.frames.value_or(usual_length), seed = options.seed;
  const Mishaps mishaps(length);
  const auto buffer_series = [&](const char* name, int place) {
    return SampleSeries{name, length, [=](std::uint64_t id) {
                          return exposure_of(buffer, monitor_of(seed, place, id), buffer_transmission);
                        }};
  };
  Sample sample{.detector = square_detector("saxs", options.side, station),
                .value_names = {"transmission"},
                .truth = truth_of(mishaps, length)};
  sample.series = {buffer_series("buffer_1", 0),
                   {"sample", length,
                    [=](std::uint64_t id) { return sample_exposure(mishaps, id, monitor_of(seed, 1, id)); }},
                   buffer_series("buffer_2", 2)};
  sample.shadow = beam_stop(sample.detector);
  sample.files["beam_stop.cbf"] = cbf_of(sample.shadow, sample.detector.format.shape);
  sample.calibrant = "AgBh";
  sample.settings = nlohmann::ordered_json::parse(R"({
    "corrections": {"mask": "beam_stop.cbf", "monitor": true},
    "integrations": [{
      "name": "q", "bins": 200, "unit": "q_nm^-1", "spacing": "log", "radial_range": [0.08, 2.4],
      "split": "no", "errors": "poisson",
      "background": {"series": "buffer*", "transmission": "transmission"},
      "average": {"reject": {}},
      "fits": [{"name": "size", "model": "guinier"}]
    }],
    "values": ["transmission"]
  })");
  return sample;
}

}  // namespace scatterd
