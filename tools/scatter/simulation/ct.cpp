// An XRD-CT scan through an iron wire that holds a copper core, two tungsten cores and a hole.
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "scatterd/errors.hpp"
#include "tools/scatter/simulation/powder_phase.hpp"
#include "tools/scatter/simulation/sample.hpp"

namespace scatterd {
namespace {

constexpr Station station{.distance = 0.26, .wavelength = 3e-11, .beam_row = 0.06, .beam_column = 0.08};
constexpr double highest_q = 70, line_sigma = 0.2;
constexpr double mass_per_length = 2500, air = 2, diffuse_per_length = 0.5;
/// Lengths are in micrometres. The translation goes from -reach to reach.
constexpr double reach = 20, axis = 1.3;
/// The first try of the line that is done again has this share of the beam.
constexpr double weak_beam = 0.2;
constexpr std::uint64_t most_points = 4096;

struct Metal {
  const char *name, *element, *space_group;
  double a;  ///< In ångströms.

  std::string cif() const { return cubic_cif(name, element, space_group, a); }
};
constexpr std::array metals{Metal{"iron", "Fe", "I m -3 m", 2.8665}, Metal{"copper", "Cu", "F m -3 m", 3.615},
                            Metal{"tungsten", "W", "I m -3 m", 3.165}};

/// A round part, at (x, y) from the axis when the rotation is 0. The first holds all the others.
struct Part {
  std::optional<std::size_t> metal;
  double x, y, radius, stretch = 1;

  /// Gives the length of the ray through it.
  double chord(double translation, double degrees) const {
    const double angle = degrees * std::numbers::pi / 180;
    const double away = translation - axis - x * std::cos(angle) - y * std::sin(angle);
    return 2 * std::sqrt(std::max(0.0, radius * radius - away * away));
  }
};
constexpr std::array parts{Part{0, -0.5, 1, 15.5}, Part{1, -6, 6, 5}, Part{2, 7, 4, 4, 1.002},
                           Part{2, 2, -8, 3.5, 0.998}, Part{std::nullopt, -8, -5, 3}};

/// Gives a number from 0 to 1 that depends on nothing but its arguments.
double chance(std::uint64_t seed, std::uint64_t line, std::uint64_t step) {
  return static_cast<double>(scrambled(scrambled(seed + line) + step) >> 11) * 0x1p-53;
}

/// Says what the scan does at each of its frames, which are counted through all its series.
class Path {
 public:
  explicit Path(const SampleOptions& options) : scan_(options.scan), seed_(options.seed) {}

  std::uint64_t passes() const { return scan_.lines + (scan_.redo ? 1 : 0); }
  std::uint64_t line_of(std::uint64_t pass) const {
    return scan_.redo && pass > *scan_.redo ? pass - 1 : pass;
  }
  double angle_of(std::uint64_t line) const {
    return scan_.turn * static_cast<double>(line) / static_cast<double>(scan_.lines);
  }
  bool is_lost(std::uint64_t frame) const { return chance(~seed_, 0, frame) < scan_.lose; }

  Exposure exposure(std::uint64_t frame, const std::vector<PowderPhase>& phases) const {
    const std::uint64_t pass = frame / scan_.points, step = frame % scan_.points, line = line_of(pass);
    const auto point = static_cast<double>(scan_.snake && line % 2 == 1 ? scan_.points - 1 - step : step);
    const double jitter = scan_.jitter * (2 * chance(seed_, pass, step) - 1);
    const double x = reach * (2 * (point + jitter) / static_cast<double>(scan_.points - 1) - 1);
    const double angle = angle_of(line), beam = pass == scan_.redo ? weak_beam : 1;
    PowderPattern lines(line_sigma);
    double of_wire = parts[0].chord(x, angle), of_metal = 0;
    for (const Part& part : std::span(parts).subspan(1)) {
      const double length = part.chord(x, angle);
      of_wire -= length;
      if (!part.metal || length == 0) continue;
      of_metal += length;
      phases[*part.metal].add_to(lines, mass_per_length * length, part.stretch);
    }
    phases[0].add_to(lines, mass_per_length * of_wire);
    const double background = air + diffuse_per_length * (of_wire + of_metal);
    return {.curve = [=](double q) { return beam * (background + lines(q)); }, .values = {x, angle}};
  }

 private:
  ScanOptions scan_;
  std::uint64_t seed_;
};

void check(const SampleOptions& options) {
  const ScanOptions& scan = options.scan;
  if (options.frames.value_or(0) > 0)
    throw InputError("the sample ct takes --points and --lines, and --frames only as 0");
  if (scan.points < 3 || scan.points > most_points || scan.lines < 2 || scan.lines > most_points)
    throw InputError("--points must be from 3 to {0}, and --lines from 2 to {0}", most_points);
  if (!(scan.turn > 0 && scan.turn <= 360)) throw InputError("--turn must be above 0 and at most 360");
  if (!(scan.lose >= 0 && scan.lose < 1)) throw InputError("--lose must be from 0 to below 1");
  if (!(scan.jitter >= 0 && scan.jitter <= 1)) throw InputError("--jitter must be from 0 to 1");
  if (scan.redo >= scan.lines) throw InputError("--redo must be a line from 0 to {}", scan.lines - 1);
}

std::string truth_of() {
  std::string truth = fmt::format(
      "The axis is at x = {}. From it, with y upwards:\nphase     x     y radius       a\n", axis);
  for (const Part& part : parts) {
    truth += fmt::format("{:8}{:5.1f} {:5.1f} {:5.1f} {:7.4f}\n",
                         part.metal ? metals.at(*part.metal).name : "hole", part.x, part.y, part.radius,
                         part.metal ? metals.at(*part.metal).a * part.stretch : no_value);
  }
  return truth;
}

}  // namespace

Sample ct_sample(const SampleOptions& options) {
  check(options);
  const ScanOptions& scan = options.scan;
  const Path path(options);
  Sample sample{.detector = square_detector("ct", options.side, station),
                .value_names = {"x", "rotation"},
                .truth = truth_of()};
  sample.calibrant = "Si";
  sample.settings = nlohmann::ordered_json::parse(R"({
    "integrations": [{
      "name": "q", "bins": 400, "unit": "q_nm^-1", "radial_range": [24, 60], "split": "no", "errors": "poisson",
      "windows": [{"name": "copper_200", "range": [33.8, 35.7], "subtract_baseline": true}],
      "fits": [{"name": "tungsten_110", "model": "gaussian", "range": [27, 29.1]}]
    }],
    "values": ["x", "rotation"]
  })");
  const auto phases = std::make_shared<std::vector<PowderPhase>>();
  for (const Metal& metal : metals) {
    const std::string file = fmt::format("{}.cif", metal.name);
    phases->emplace_back(sample.files[file] = metal.cif(), highest_q);
    sample.settings["integrations"][0]["phases"].push_back({{"name", metal.name}, {"cif", file}});
  }
  sample.settings["scan"] = {
      {"fast", {{"value", "x"}, {"range", {-reach, reach}}, {"points", scan.points}}},
      {"slow",
       {{"value", "rotation"}, {"range", {0, path.angle_of(scan.lines - 1)}}, {"points", scan.lines}}}};
  sample.settings["tomography"] = {{"integration", "q"}};

  const auto add_series = [&](std::string name, std::uint64_t first, std::uint64_t length) {
    sample.series.push_back({std::move(name), options.frames ? 0 : length,
                             [=](std::uint64_t id) { return path.exposure(first + id, *phases); },
                             [=](std::uint64_t id) { return path.is_lost(first + id); }});
  };
  if (!scan.line_series) add_series("ct", 0, path.passes() * scan.points);
  for (std::uint64_t pass = 0; scan.line_series && pass < path.passes(); ++pass) {
    const bool is_again = pass > 0 && pass - 1 == scan.redo;
    add_series(fmt::format("ct_{:04}{}", path.line_of(pass), is_again ? "_again" : ""), pass * scan.points,
               scan.points);
  }
  return sample;
}

}  // namespace scatterd
