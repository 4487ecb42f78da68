#include "daemon/calibration/geometry/matrix.hpp"

#include <sched.h>

#include <catch2/catch.hpp>
#include <numbers>
#include <numeric>
#include <random>

#include "scatterd/errors.hpp"
#include "tests/calibration/poni_text.hpp"

namespace scatterd::test {
namespace {

using Catch::Contains;
using Range = std::array<double, 2>;

constexpr Shape shape{67, 83};

/// The beam is exactly on a pixel's centre, so many centres lie exactly on 0, 45, 90 and 180 degrees.
Geometry square_on() {
  return plain_geometry(
      R"("pixel1": 0.0009765625, "pixel2": 0.0009765625)",
      "Rot1: 0\nRot2: 0\nRot3: 0\nPoni1: 0.02978515625\nPoni2: 0.03955078125\nDistance: 0.1");
}

Matrix unmasked(const Geometry& geometry, const Binning& binning, Shape of = shape) {
  return build_matrix(geometry, of, std::vector<std::uint8_t>(of.pixels()), binning, 10'000'000);
}

std::vector<double> bin_totals(const Matrix& matrix) {
  std::vector<double> totals(matrix.bins());
  for (std::size_t bin = 0; bin < totals.size(); ++bin) {
    totals[bin] = std::accumulate(matrix.weights.begin() + matrix.offsets[bin],
                                  matrix.weights.begin() + matrix.offsets[bin + 1], 0.0);
  }
  return totals;
}

std::vector<double> pixel_totals(const Matrix& matrix) {
  std::vector<double> totals(shape.pixels());
  for (std::size_t i = 0; i < matrix.pixels.size(); ++i) totals.at(matrix.pixels[i]) += matrix.weights[i];
  return totals;
}

bool pixels_ascend(const Matrix& matrix) {
  for (std::size_t bin = 0; bin < matrix.bins(); ++bin) {
    for (std::size_t i = matrix.offsets[bin] + 1; i < matrix.offsets[bin + 1]; ++i) {
      if (matrix.pixels[i - 1] >= matrix.pixels[i]) return false;
    }
  }
  return true;
}

}  // namespace

TEST_CASE("each pixel outside the mask is shared out in full, in ascending order", "[matrix]") {
  const Split split = GENERATE(Split::no, Split::bbox, Split::full);
  const std::uint32_t sectors = GENERATE(0, 1, 50);
  std::mt19937 random(GENERATE(1, 2, 3, 4));
  std::uniform_real_distribution<double> any(-1, 1);
  const std::string placed =
      fmt::format("Poni1: {}\nPoni2: {}\nRot1: {}\nRot2: {}\nRot3: {}", 0.015 * any(random),
                  0.015 * any(random), 2 * any(random), any(random), 3 * any(random));
  const Geometry geometry = plain_geometry(fmt::format(R"("orientation": {})", 1 + random() % 4), placed);
  std::vector<std::uint8_t> mask(shape.pixels());
  std::vector<double> expected(shape.pixels());
  for (std::size_t i = 0; i < mask.size(); ++i) {
    mask[i] = random() % 5 == 0 || i / shape.columns == 20 ? 255 : 0;
    expected[i] = mask[i] == 0 ? 1 : 0;
  }
  const Binning binning{.bins = 130, .split = split, .azimuth_bins = sectors};
  const Matrix matrix = build_matrix(geometry, shape, mask, binning, 10'000'000);
  INFO(placed);
  CHECK(matrix.bins() == std::size_t{130} * std::max(sectors, 1U));
  CHECK(matrix.radial.size() == 130);
  CHECK(matrix.azimuthal.size() == sectors);
  CHECK(pixels_ascend(matrix));
  CHECK(std::ranges::min(matrix.weights) > 0);
  CHECK_THAT(pixel_totals(matrix), Catch::Approx(expected).margin(1e-6));
}

TEST_CASE("sectors that tile the circle hold each unsplit pixel once", "[matrix]") {
  const auto edges =
      GENERATE(std::vector<double>{-180, -90, 0, 45, 180}, std::vector<double>{0, 190, 270, 360},
               std::vector<double>{-10.1, 10, 170, 190, 349.9}, std::vector<double>{-360, 0});
  std::vector<double> totals(shape.pixels());
  for (std::size_t i = 1; i < edges.size(); ++i) {
    const Binning binning{.bins = 20, .split = Split::no, .azimuth_range = Range{edges[i - 1], edges[i]}};
    const Matrix matrix = unmasked(square_on(), binning);
    CHECK_FALSE(matrix.pixels.empty());
    std::ranges::transform(totals, pixel_totals(matrix), totals.begin(), std::plus());
  }
  CHECK(totals == std::vector<double>(shape.pixels(), 1));
}

TEST_CASE("a sector across 180 degrees is the one across 0 of a detector turned by half", "[matrix]") {
  const Split split = GENERATE(Split::no, Split::bbox, Split::full);
  Binning binning{.bins = 15, .split = split, .radial_range = Range{3, 25}, .azimuth_range = Range{-30, 40}};
  binning.azimuth_bins = GENERATE(0, 7);
  const Matrix across_zero = unmasked(plain_geometry("", "Rot3: 0"), binning);
  binning.azimuth_range = {150, 220};
  const Matrix across_half = unmasked(plain_geometry("", "Rot3: 3.141592653589793"), binning);
  CHECK(across_zero.pixels.size() > 500);
  CHECK(across_half.pixels == across_zero.pixels);
  CHECK_THAT(bin_totals(across_half), Catch::Approx(bin_totals(across_zero)).margin(1e-4));
  if (binning.azimuth_bins > 0) CHECK(across_half.azimuthal.front() == Approx(155));
}

TEST_CASE("full splitting gives each cell of a cake its area", "[matrix]") {
  constexpr double pixel_mm = 0.9765625;
  const Binning binning{.bins = 10,
                        .unit = "r_mm",
                        .split = Split::full,
                        .radial_range = Range{8, 28},
                        .azimuth_range = Range{7, 367},
                        .azimuth_bins = 36};
  const Matrix matrix = unmasked(square_on(), binning);
  const std::vector<double> totals = bin_totals(matrix);
  // The outer cells also hold what overhangs them.
  for (std::size_t sector = 1; sector < 35; ++sector) {
    for (std::size_t ring = 1; ring < 9; ++ring) {
      const double area = 2 * std::numbers::pi * matrix.radial[ring] * 2 / 36;
      CHECK(totals[sector * 10 + ring] == Approx(area / pixel_mm / pixel_mm).epsilon(0.02));
    }
  }
}

TEST_CASE("pixels outside the radial range are left out", "[matrix]") {
  const Binning binning{.bins = 2, .unit = "r_mm", .split = Split::no, .radial_range = Range{10, 30}};
  const std::vector<double> totals = pixel_totals(unmasked(square_on(), binning));
  for (std::uint32_t column = 0; column < shape.columns; ++column) {
    const double radius = std::abs(column - 40.0) * 0.9765625;
    CHECK(totals[std::size_t{30} * shape.columns + column] == (radius > 10 && radius < 30 ? 1 : 0));
  }
}

TEST_CASE("a pixel on the beam is left out of a unit that has no value there", "[matrix]") {
  const Binning binning{.unit = GENERATE("log(q.nm)_None", "d_A"), .split = GENERATE(Split::no, Split::bbox)};
  const Matrix matrix = unmasked(square_on(), binning);
  CHECK(std::isfinite(matrix.radial.front() + matrix.radial.back()));
  const std::vector<double> totals = pixel_totals(matrix);
  CHECK(std::ranges::count(totals, 0) == 1);
  CHECK(totals[std::size_t{30} * shape.columns + 40] == 0);
}

TEST_CASE("the matrix does not depend on the number of cores", "[matrix]") {
  const Binning binning{.bins = 90, .split = GENERATE(Split::bbox, Split::full), .azimuth_bins = 12};
  const Matrix many = unmasked(plain_geometry(), binning, {301, 40});
  cpu_set_t all, one;
  REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  const Matrix single = unmasked(plain_geometry(), binning, {301, 40});
  REQUIRE(sched_setaffinity(0, sizeof all, &all) == 0);
  CHECK(single.offsets == many.offsets);
  CHECK(single.pixels == many.pixels);
  CHECK(single.weights == many.weights);
}

TEST_CASE("a matrix that cannot be built is refused with the cause", "[matrix]") {
  const Geometry geometry = plain_geometry();
  const std::vector<std::uint8_t> none(shape.pixels()), all(shape.pixels(), 1);
  const Binning unsplit{.split = Split::no};
  CHECK(build_matrix(geometry, shape, none, unsplit, shape.pixels()).pixels.size() == shape.pixels());
  CHECK_THROWS_WITH(build_matrix(geometry, shape, none, unsplit, shape.pixels() - 1),
                    Contains("5560 entries"));
  CHECK_THROWS_WITH(build_matrix(geometry, shape, all, {}, 100), Contains("every pixel is masked"));
  CHECK_THROWS_WITH(build_matrix(geometry, shape, {0, 0}, {}, 100), Contains("67 x 83"));
  CHECK_THROWS_WITH(unmasked(geometry, {.bins = 1000000, .azimuth_bins = 100000}), Contains("bins"));
  CHECK_THROWS_WITH(unmasked(geometry, {.radial_range = Range{5, 1}}), Contains("radial range"));
  const Geometry no_wavelength = plain_geometry("", "Wavelength: None");
  CHECK_THROWS_WITH(unmasked(no_wavelength, {}), Contains("needs a wavelength"));
  CHECK(unmasked(no_wavelength, {.unit = "2th_deg"}).bins() == 1000);
}

TEST_CASE("units are known in any letter case", "[matrix]") {
  CHECK(canonical_unit(" Q_a^-1") == "q_A^-1");
  CHECK(canonical_unit("2TH_Deg") == "2th_deg");
  CHECK(label_of("q_nm^-1").quantity == "q");
  CHECK(label_of("q_nm^-1").units == "1/nm");
  CHECK_THROWS_WITH(canonical_unit("qx_nm^-1"), Contains("qx_nm^-1") && Contains("r_mm"));
}

}  // namespace scatterd::test
