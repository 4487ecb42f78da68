#include <catch2/catch.hpp>
#include <numbers>
#include <set>

#include "daemon/base/log.hpp"
#include "daemon/calibration/calibration.hpp"
#include "daemon/calibration/geometry/layout.hpp"
#include "daemon/calibration/geometry/parallax.hpp"
#include "scatterd/errors.hpp"
#include "tests/calibration/poni_text.hpp"
#include "tests/support/scratch.hpp"

namespace scatterd::test {
namespace {

using Catch::Contains;

struct NamedDetector {
  std::string_view name;
  Shape shape;
  std::size_t masked = 0;
  std::uint32_t squares = 0;  ///< The sum of the squares of the masked pixels' indices, modulo 2^32.
};

// What pyFAI 2026.9 gives.
constexpr auto named_detectors = std::to_array<NamedDetector>({
    {"ADSC_Q315", {6144, 6144}},
    {"ADSC_Q210", {4096, 4096}},
    {"HF_130K", {256, 512}},
    {"HF_262k", {512, 512}},
    {"HF_1M", {1024, 1024}},
    {"HF_2M", {1536, 1536}},
    {"HF_4M", {2048, 2048}},
    {"HF_9M", {3072, 3072}},
    {"Eiger500k", {514, 1030}},
    {"Eiger1M", {1065, 1030}, 38110, 2724719795},
    {"Eiger4M", {2167, 2070}, 250330, 2795627157},
    {"Eiger9M", {3269, 3110}, 637030, 2737061455},
    {"Eiger16M", {4371, 4150}, 1198210, 2729551169},
    {"Eiger2_250k", {512, 512}},
    {"Eiger2_500k", {512, 1028}},
    {"Eiger2_1M", {1062, 1028}, 39064, 505770916},
    {"Eiger2_1MW", {512, 2068}, 6144, 3147695104},
    {"Eiger2_2MW", {512, 4148}, 18432, 1649675264},
    {"Eiger2_4M", {2162, 2068}, 260328, 2614275676},
    {"Eiger2_9M", {3262, 3108}, 664248, 3161725012},
    {"Eiger2_16M", {4362, 4148}, 1250824, 4186220940},
    {"Eiger2CdTe_500k", {512, 1028}, 1024, 1071993344},
    {"Eiger2CdTe_1M", {1062, 1028}, 41112, 2278995876},
    {"Eiger2CdTe_1MW", {512, 2068}, 8192, 455714816},
    {"Eiger2CdTe_2MW", {512, 4148}, 22528, 2691650560},
    {"Eiger2CdTe_4M", {2162, 2068}, 268520, 2416885340},
    {"Eiger2CdTe_9M", {3262, 3108}, 682680, 551615572},
    {"Eiger2CdTe_16M", {4362, 4148}, 1283592, 3222071692},
    {"Mythen", {1, 1280}},
    {"Pilatus100k", {195, 487}},
    {"Pilatus200k", {407, 487}, 8279, 772383316},
    {"Pilatus300k", {619, 487}, 16558, 1801852056},
    {"Pilatus300kw", {195, 1475}, 2730, 3995175118},
    {"Pilatus900k", {619, 1475}, 58340, 4027459062},
    {"Pilatus1M", {1043, 981}, 73533, 2646078111},
    {"Pilatus2M", {1679, 1475}, 197365, 586412202},
    {"Pilatus6M", {2527, 2463}, 526101, 4221392312},
    {"PilatusCdTe300k", {619, 487}, 18313, 1452193192},
    {"PilatusCdTe300kw", {195, 1475}, 4485, 3980897050},
    {"PilatusCdTe900kw", {195, 4439}, 16185, 4246224472},
    {"PilatusCdTe1M", {1043, 981}, 79383, 600386667},
    {"PilatusCdTe2M", {1679, 1475}, 211405, 109439178},
    {"Pilatus4_1M", {1080, 1033}, 69120, 577823632},
    {"Pilatus4_2M", {1630, 1553}, 176720, 862022620},
    {"Pilatus4_4M", {2180, 2073}, 333060, 1570084878},
    {"Pilatus4_260k", {530, 513}, 10260, 3994910782},
    {"Pilatus4_260kw", {255, 1033}, 1785, 1920554933},
    {"Pilatus4_CdTe_1M", {1080, 1033}, 71160, 395395124},
    {"Pilatus4_CdTe_2M", {1630, 1553}, 181310, 3267192539},
    {"Pilatus4_CdTe_4M", {2180, 2073}, 341220, 3552842078},
    {"Pilatus4_CdTe_260k", {530, 513}, 10770, 2426799097},
    {"Pilatus4_CdTe_260kw", {255, 1033}, 2295, 3730892387},
    {"FReLoN", {2048, 2048}},
    {"Maxipix", {256, 256}},
    {"Maxipix2x2", {516, 516}, 4112, 426007768},
    {"Maxipix5x1", {256, 1296}, 4096, 3388299264},
    {"Fairchild", {4096, 4096}},
    {"Titan", {2048, 2048}},
    {"Dexela2923", {3888, 3072}},
    {"Basler", {966, 1296}},
    {"Perkin", {2048, 2048}},
    {"Pixium", {955, 1240}},
    {"Apex2", {1024, 1024}},
    {"RaspberryPi5M", {1944, 2592}},
    {"RaspberryPi8M", {2464, 3280}},
    {"RaspberryPi12M", {3040, 4056}},
    {"Jungfrau", {512, 1024}},
    {"Jungfrau4M", {2164, 2068}, 239792, 1910286920},
    {"Jungfrau1M", {1064, 1030}, 37080, 2595608932},
    {"Rayonix133", {2048, 2048}, 900016, 2309886432},
    {"RayonixSx165", {4096, 4096}, 3600424, 368574428},
    {"RayonixSx200", {4096, 4096}},
    {"RayonixLx170", {1920, 3840}},
    {"RayonixMx170", {3840, 3840}},
    {"RayonixLx255", {1920, 5760}},
    {"RayonixMx225", {3072, 3072}},
    {"RayonixMx225hs", {2880, 2880}},
    {"RayonixMx300", {4096, 4096}},
    {"RayonixMx300hs", {3840, 3840}},
    {"RayonixMx340hs", {3840, 3840}},
    {"RayonixSx30hs", {1920, 1920}},
    {"RayonixSx85hs", {1920, 1920}},
    {"RayonixMx425hs", {9600, 9600}},
    {"RayonixMx325", {4096, 4096}},
    {"Mar345", {3450, 3450}, 2554284, 3946130002},
    {"Mar555", {3072, 2560}},
    {"Lambda60k", {256, 256}},
    {"Lambda250k", {516, 516}, 4112, 426007768},
    {"Lambda750k", {516, 1556}, 16464, 3204705848},
    {"Lambda2M", {1556, 1556}, 61840, 490566936},
    {"Lambda7M5", {2596, 2596}, 185616, 1892046936},
    {"Lambda10M", {2596, 4676}, 342416, 3884646680},
    {"Lambda9M", {3868, 3227}},
});

Geometry named(std::string_view name, std::string_view config = "{}") {
  return parse_poni(poni_text(name, config), {});
}

Point centre_of(const Geometry& geometry, Shape shape, std::uint32_t row, std::uint32_t column) {
  std::vector<Point> points;
  Layout(*geometry.detector, shape).centres(row, points);
  return points.at(column);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

/// 30 x 60 pixels of 40 x 50 µm, shifted by -x / 20 along x and by 2 along y. Numbers touch as in Fit2D's.
std::string linear_spline() {
  const std::string knots = "     8     8\n 0 0 0 0 60 60 60 60\n 0 0 0 0 30 30 30 30\n";
  return "SPATIAL DISTORTION SPLINE INTERPOLATION COEFFICIENTS\n\n  VALID REGION\n 0 0 60 30\n\n"
         "  GRID SPACING, X-PIXEL SIZE, Y-PIXEL SIZE\n 0.25E+04 0.5E+02 0.4E+02\n\n  X-DISTORTION\n" +
         knots + " 0 0 0 0-0.1E+01-10E-01-1-1\n-2-2-2-2-3-3-3-3\n\n  Y-DISTORTION\n" + knots +
         " 2 2 2 2 2 2 2 2 2 2 2 2 2 2 2 2\n";
}

}  // namespace

TEST_CASE("every named detector has pyFAI's shape and mask", "[geometry]") {
  for (const NamedDetector& expected : named_detectors) {
    INFO(expected.name);
    const Geometry geometry = named(expected.name);
    REQUIRE(shape_of(geometry) == expected.shape);
    const std::vector<std::uint8_t> mask = detector_mask(geometry, expected.shape);
    REQUIRE(mask.size() == expected.shape.pixels());
    NamedDetector found;
    const std::string_view bytes = text_of(mask);
    for (std::size_t at = bytes.find('\1'); at != std::string_view::npos; at = bytes.find('\1', at + 1)) {
      ++found.masked;
      found.squares += static_cast<std::uint32_t>(at * at);
    }
    CHECK(found.masked == expected.masked);
    CHECK(found.squares == expected.squares);
  }
}

TEST_CASE("a wrong or transposed shape is refused, naming both", "[geometry]") {
  CHECK_THROWS_WITH(detector_mask(named("Pilatus1M"), {981, 1043}),
                    Contains("981 x 1043") && Contains("1043 x 981"));
  CHECK_THROWS_WITH(geometric_normalization(named("Pilatus1M"), {981, 1043}, {}), Contains("1043 x 981"));
  CHECK_THROWS_WITH(detector_mask(named("Eiger4M"), {2162, 2068}), Contains("2167 x 2070"));
  CHECK_THROWS_WITH(detector_mask(named("RayonixLx170"), {1920, 960}), Contains("1920 x 3840"));
  CHECK_THROWS_WITH(detector_mask(plain_geometry(R"("max_shape": [40, 60])"), {20, 60}), Contains("40 x 60"));
  CHECK_FALSE(shape_of(plain_geometry(R"("max_shape": null)")));
}

TEST_CASE("binned frames and scan modes have pixels of their own size", "[geometry]") {
  CHECK(centre_of(named("Perkin"), {2048, 2048}, 0, 0).x == Approx(100e-6));
  CHECK(centre_of(named("Perkin"), {1024, 1024}, 0, 0).x == Approx(200e-6));
  CHECK(centre_of(named("Perkin"), {4096, 4096}, 0, 0).x == Approx(50e-6));
  CHECK(centre_of(named("Mar345"), {2300, 2300}, 0, 0).x == Approx(75e-6));
  CHECK(shape_of(named("Mar345", R"({"pixel1": 1.5e-4, "pixel2": 1.5e-4})")) == Shape{2300, 2300});
  CHECK(shape_of(named("Dexela2923", R"({"pixel1": 1.5e-4, "pixel2": 3e-4})")) == Shape{1944, 768});
  CHECK(shape_of(named("Dexela2923", R"({"binning": [2, 4]})")) == Shape{1944, 768});

  // Rows 256 to 259 are the gap, so 85 and 86 of the binned ones touch it.
  const std::vector<std::uint8_t> mask = detector_mask(named("Maxipix2x2"), {172, 172});
  for (const std::size_t row : {84, 85, 86, 87}) CHECK(mask[row * 172] == (row == 85 || row == 86));
  CHECK_THAT(recent_problems().back().text, Contains("172 x 172"));
}

TEST_CASE("a PONI file as people save it gives the same geometry", "[geometry]") {
  const Scratch scratch;
  const std::string clean = poni_text("Pilatus1M", R"({"orientation": 2})");
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) utf16 += {c, '\0'};
  const std::string text = GENERATE_COPY(
      "\xEF\xBB\xBF" + clean, replaced(clean, "\n", "\r\n"), replaced(clean, "\n", "\r"), utf16,
      replaced(clean, ": ", "\t:\t"), replaced(clean, "\n", "  # noted\n\n  "), "My calibration\n" + clean,
      replaced(replaced(clean, "Rot", "ROT"), "Pilatus1M", "pilatus 1m"),
      replaced(clean, "Distance: ", "dist:+"), replaced(clean, "orientation", "Orientation"),
      clean.substr(0, clean.size() - 1),
      replaced(clean, "0.02", "0.5") + "# Calibration done at 16:53:44\n" + clean);
  INFO(text);
  CHECK(read_poni(scratch.write("a.poni", text)).checksum == parse_poni(clean, {}).checksum);
}

TEST_CASE("version 1 gives the same geometry as version 2", "[geometry]") {
  const std::string placed = plain_poni_text().substr(plain_poni_text().find("Distance"));
  const Geometry geometry =
      parse_poni("PixelSize1: 2e-4\nPixelSize2: 1.5e-4\nSplineFile: None\n" + placed, {});
  CHECK(geometry.checksum == plain_geometry().checksum);
  CHECK(parse_poni("Detector: Eiger4M\n" + placed, {}).checksum == named("Eiger4M").checksum);
}

TEST_CASE("whatever moves or masks a pixel changes the checksum", "[geometry]") {
  const std::string sensor = R"("sensor": {"material": "Si", "thickness": 4.5e-4})";
  std::set<std::uint64_t> seen;
  for (const char* line :
       {"", "Distance: 1", "Poni1: 1", "Poni2: 1", "Rot1: 1", "Rot2: 1", "Rot3: 1", "Wavelength: 2e-10",
        "Parallax: True", "Detector: Pilatus1M", "Detector: PilatusCdTe1M"}) {
    CHECK(seen.insert(plain_geometry(sensor, line).checksum).second);
  }
  for (const char* config : {"", R"("orientation": 2)", R"("pixel2": 1e-4)", R"("max_shape": [3, 4])"}) {
    CHECK(seen.insert(plain_geometry(config).checksum).second);
  }
}

TEST_CASE("what is wrong or not supported in a PONI file is refused by name", "[geometry]") {
  const std::string sensor = R"("sensor": {"material": "Si"})";
  const auto [text, cause] = GENERATE_COPY(table<std::string, std::string>({
      {"", "Distance"},
      {replaced(plain_poni_text(), "Rot2: -0.1\n", ""), "Rot2"},
      {plain_poni_text("", "Distance: 0,2"),
       "Distance on line 11 is \"0,2\", not a plain number; write a decimal point"},
      {plain_poni_text("", "Distance: 200 mm"), "200 mm"},
      {plain_poni_text("", "Distance: nan"), "nan"},
      {plain_poni_text("", "Distance: 0"), "above 0"},
      {plain_poni_text("", "Distance = 0.3"), "line 11 lacks the colon"},
      {plain_poni_text("", "Wavelength: 1.54"), "in metres"},
      {plain_poni_text("", "Paralax: True"), "Paralax"},
      {plain_poni_text("", "poni_version: 4"), "poni_version 4"},
      {plain_poni_text("", "Parallax: yes"), "True or False"},
      {plain_poni_text("", "Parallax: True"), "needs a sensor"},
      {plain_poni_text(sensor, "Parallax: True\nWavelength: None"), "needs a Wavelength"},
      {plain_poni_text(sensor, "Parallax: True\nWavelength: 5e-7"), "keV"},
      {plain_poni_text(R"("sensor": {"material": "Wood"})", "Parallax: True"), "Wood"},
      {plain_poni_text(R"("sensor": {"material": "Si", "thickness": 450})"), "thickness is 450"},
      {plain_poni_text(R"("orientation": 5)"), "orientation 5"},
      {plain_poni_text(R"("pixel1": 172)"), "in metres"},
      {plain_poni_text(R"("max_shape": [100000, 100000])"), "100000"},
      {plain_poni_text(R"("max_shape": [-1, 5])"), "max_shape"},
      {plain_poni_text(R"("splineFile": "absent.spline")"), "absent.spline"},
      {plain_poni_text(R"("module_size": [10, 10])"), "module_size"},
      {poni_text("Pilatus1M", R"({"x_offset_file": "x.cbf"})"), "x_offset_file"},
      {poni_text("Pilatus100k", R"({"binning": 200})"), "no pixels"},
      {poni_text("Pilatus1M", "{'orientation': 3}"), "Detector_config"},
      {poni_text("Pilatus1M", std::string(100000, '[')), "Detector_config"},
      {poni_text("Cirpad", "{}"), "Cirpad"},
      {poni_text("Detector", "{}"), "pixel size"},
      {poni_text("bad.poni", "{}"), "HDF5"},
  }));
  const Scratch scratch;
  CHECK_THROWS_WITH(read_poni(scratch.write("bad.poni", text)), Contains("bad.poni") && Contains(cause));
}

TEST_CASE("a spline moves pixels, and is found beside its PONI file", "[geometry]") {
  const Scratch scratch;
  const auto spline = scratch.write("ccd.spline", linear_spline());
  const std::string name = GENERATE("ccd.spline", "/elsewhere/ccd.spline", R"(C:\\data\\ccd.spline)");
  const auto poni = scratch.write("a.poni", plain_poni_text(fmt::format(R"("splineFile": "{}")", name)));
  const Geometry geometry = read_poni(poni);
  CHECK(geometry.files == std::vector{poni, spline});
  CHECK(shape_of(geometry) == Shape{30, 60});
  CHECK(centre_of(geometry, {30, 60}, 7, 20).y == Approx(40e-6 * (7.5 + 2)));
  CHECK(centre_of(geometry, {30, 60}, 7, 20).x == Approx(50e-6 * 20.5 * 0.95));
  CHECK(Layout(*geometry.detector, {30, 60}).relative_areas(7)[20] == Approx(0.95));

  scratch.write("ccd.spline", replaced(linear_spline(), "-3-3-3-3", "-3-3-3-4"));
  CHECK(read_poni(poni).checksum != geometry.checksum);
}

TEST_CASE("a geometry's files are read again only when one has changed", "[geometry]") {
  const Scratch scratch;
  scratch.write("ccd.spline", linear_spline());
  const std::string with_spline = plain_poni_text(R"("splineFile": "ccd.spline")");
  Config config;
  config.geometry = scratch.write("a.poni", GENERATE(false, true) ? with_spline : plain_poni_text());
  CalibrationFiles files(config);
  const auto is_read_again = [&] {
    const auto before = files.from_files().geometry.value().detector;
    return files.for_series(nullptr).geometry.value().detector != before;
  };
  CHECK(!is_read_again());
  scratch.write("a.poni", with_spline + "Distance: 0.03\n");
  CHECK(is_read_again());
  CHECK(!is_read_again());
  scratch.write("ccd.spline", replaced(linear_spline(), "-3-3-3-3", "-3-3-3-4") + "\n");
  CHECK(is_read_again());
  CHECK(files.revision() == 2);
}

TEST_CASE("a damaged spline is refused", "[geometry]") {
  const std::string whole = linear_spline();
  for (std::size_t size = 0; size + 2 < whole.size(); ++size) {
    CHECK_THROWS_AS(parse_spline(whole.substr(0, size)), InputError);
  }
  CHECK_THROWS_WITH(parse_spline(replaced(whole, "8     8", "8 99999999")), Contains("knots"));
  CHECK_THROWS_WITH(parse_spline(replaced(whole, "0 0 0 0 30", "0 0 0 40 30")), Contains("ascend"));
}

TEST_CASE("parallax has the published size, and is undone", "[geometry]") {
  constexpr double wavelength = 12.398419843320026e-10 / 13.45, thickness = 450e-6, distance = 0.1;
  const double attenuation = attenuation_of("Si", wavelength);
  CHECK(attenuation == Approx(4108.6).margin(0.2));
  const Parallax parallax({"Si", thickness}, wavelength, distance);
  for (const auto& [degrees, micrometres] : {std::pair{2, 5.56}, {20, 56.63}, {40, 119.33}, {60, 190.98}}) {
    const double incidence = degrees * std::numbers::pi / 180, entry = distance * std::tan(incidence);
    const double shift = parallax_shift(attenuation, thickness, incidence);
    CHECK(shift * 1e6 == Approx(micrometres).margin(0.01));
    CHECK((entry + shift) * parallax.contraction(entry + shift) == Approx(entry).epsilon(1e-8));
  }
}

TEST_CASE("a start message gives an untilted geometry", "[geometry]") {
  DetectorInfo info{.shape = Shape{40, 60}, .pixel_x = 75e-6, .pixel_y = 50e-6, .beam_x = 20, .beam_y = -10};
  CHECK_THROWS_WITH(geometry_of(info), Contains("detector distance"));
  info.distance = 0.25;
  CHECK_FALSE(geometry_of(info).wavelength);
  info.wavelength = 1e-10;
  const Geometry geometry = geometry_of(info);
  CHECK(geometry.poni1 == Approx(-10 * 50e-6));
  CHECK(geometry.poni2 == Approx(20 * 75e-6));
  CHECK(geometry.distance == 0.25);
  CHECK(geometry.wavelength == 1e-10);
  CHECK(geometry.detector->pixel == std::array{50e-6, 75e-6});
  CHECK(shape_of(geometry) == info.shape);
  CHECK(parse_poni(geometry.poni_text, {}).checksum == geometry.checksum);
}

}  // namespace scatterd::test
