// A thin film at grazing incidence, which crystallises. Its crystals have a square base that lies on the
// substrate, and are turned at random about its normal, so each reflection is a pair of spots.
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "daemon/calibration/geometry/footprints.hpp"
#include "tools/scatter/simulation/sample.hpp"

namespace scatterd {
namespace {

constexpr Station station{.distance = 0.15, .wavelength = 1e-10, .beam_row = 0.92, .beam_column = 0.5};
/// The first row of a frame is its top, which is what this orientation says.
constexpr Grazing grazing{.incidence_deg = 0.3, .sample_orientation = 4};
constexpr std::uint64_t usual_length = 20;

// Lengths are in nm, and q in 1/nm. Intensities are counts in a pixel.
constexpr double side_a = 0.9, height_c = 1.25;
constexpr double a_star = 2 * std::numbers::pi / side_a, c_star = 2 * std::numbers::pi / height_c;
constexpr double spot_sigma = 0.2, spot_height = 400;
constexpr double air = 1, diffuse = 5;

/// What the pixels see of the film before it crystallises, and of its crystals.
struct FilmImages {
  std::vector<double> amorphous, spots;
};

double spots_at(double in_plane, double out_of_plane) {
  const double layer = std::max(1.0, std::round(out_of_plane / c_star));
  double sum = 0;
  for (const double h2_k2 : {0, 1, 2, 4, 5}) {
    const double across = std::abs(in_plane) - a_star * std::sqrt(h2_k2), up = out_of_plane - layer * c_star;
    sum += std::exp(-(across * across + up * up) / (2 * spot_sigma * spot_sigma)) / (1 + h2_k2);
  }
  return spot_height / layer * sum;
}

FilmImages images_for(const Workload& detector) {
  const Geometry geometry = parse_poni(detector.poni_text, {});
  const Shape shape = detector.format.shape;
  const Scene scene{Layout(*geometry.detector, shape), Placement(geometry),
                    RadialUnit("qip_nm^-1", geometry.wavelength, grazing), Split::no,
                    RadialUnit("qoop_nm^-1", geometry.wavelength, grazing)};
  // The substrate shades all that lies below the horizon.
  const double wavenumber = 2 * std::numbers::pi * 1e-9 / station.wavelength;
  const double horizon = wavenumber * std::sin(grazing.incidence_deg * std::numbers::pi / 180);
  FilmImages images;
  RowFootprints footprints(scene, true);
  for (std::uint32_t row = 0; row < shape.rows; ++row) {
    footprints.load(row);
    for (std::size_t column = 0; column < shape.columns; ++column) {
      const double in_plane = footprints.radial(column).low, out_of_plane = footprints.azimuth(column).low;
      const bool is_lit = out_of_plane > horizon;
      images.amorphous.push_back(is_lit ? air + diffuse : air);
      images.spots.push_back(is_lit ? spots_at(in_plane, out_of_plane) : 0);
    }
  }
  return images;
}

}  // namespace

Sample film_sample(const SampleOptions& options) {
  const std::uint64_t length = options.frames.value_or(usual_length);
  Sample sample{.detector = square_detector("film", options.side, station)};
  const auto images = std::make_shared<const FilmImages>(images_for(sample.detector));
  const auto exposure = [images, length](std::uint64_t id) {
    const double crystalline = static_cast<double>(id + 1) / static_cast<double>(length);
    return Exposure{.image = [images, crystalline](std::size_t pixel) {
      return images->amorphous[pixel] + crystalline * images->spots[pixel];
    }};
  };
  sample.series = {{"film", length, exposure}};
  sample.truth = fmt::format(
      "film: the spot 101 lies at qip {:.3f} and qoop {:.3f} 1/nm, and grows steadily\n", a_star, c_star);
  sample.settings = nlohmann::ordered_json::parse(R"({
    "integrations": [{
      "name": "map", "unit": "qip_nm^-1", "bins": 160, "radial_range": [-16, 16],
      "second_axis": {"unit": "qoop_nm^-1", "bins": 140, "range": [0, 28]}
    }, {
      "name": "rod", "unit": "qoop_nm^-1", "bins": 200, "radial_range": [1, 21], "split": "bbox",
      "errors": "poisson", "second_axis": {"unit": "qip_nm^-1", "range": [6.5, 7.5]},
      "fits": [{"name": "p101", "model": "gaussian", "range": [3.5, 6.5]}]
    }]
  })");
  for (auto& integration : sample.settings["integrations"]) {
    integration["grazing"] = {{"incidence_deg", grazing.incidence_deg},
                              {"sample_orientation", grazing.sample_orientation}};
  }
  return sample;
}

}  // namespace scatterd
