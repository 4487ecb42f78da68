// Iron that is heated through its change from ferrite (bcc) to austenite (fcc).
#include <fmt/format.h>

#include <algorithm>

#include "tools/scatter/simulation/powder_phase.hpp"
#include "tools/scatter/simulation/sample.hpp"

namespace scatterd {
namespace {

// The beam is near a corner, so that a line is several pixels wide.
constexpr Station station{.distance = 0.22, .wavelength = 3e-11, .beam_row = 0.06, .beam_column = 0.08};
constexpr double highest_q = 95, line_sigma = 0.15;
constexpr double mass = 25'000;  ///< It makes the strongest line about 400 counts high.
constexpr std::uint64_t usual_length = 61;

// Temperatures are in kelvins. Pure iron changes at 1185 K; here the change is spread over many frames.
constexpr double first_temperature = 300, last_temperature = 1500;
constexpr double change_starts = 1035, change_ends = 1335;

struct Iron {
  const char* name;
  const char* space_group;
  double a, at_temperature;  ///< The cell of the CIF, in ångströms.
  double expansion;          ///< For each kelvin.

  std::string cif() const { return cubic_cif(name, "Fe", space_group, a); }
  double stretch(double temperature) const { return 1 + expansion * (temperature - at_temperature); }
};

constexpr Iron ferrite{"ferrite", "I m -3 m", 2.8665, 300, 1.5e-5};
constexpr Iron austenite{"austenite", "F m -3 m", 3.6468, 1185, 2.3e-5};

double temperature_of(std::uint64_t id, std::uint64_t length) {
  return first_temperature + (last_temperature - first_temperature) * static_cast<double>(id) /
                                 static_cast<double>(std::max<std::uint64_t>(length, 2) - 1);
}

/// The share of the mass that is austenite.
double changed_share(double temperature) {
  const double x = std::clamp((temperature - change_starts) / (change_ends - change_starts), 0.0, 1.0);
  return x * x * (3 - 2 * x);
}

double background(double q) {
  return 30 - 0.2 * q;
}

/// A table of the frames; of a long series it has about a hundred.
std::string truth_of(std::uint64_t length) {
  std::string truth = "frame temperature ferrite_a ferrite_fraction austenite_a austenite_fraction\n";
  for (std::uint64_t id = 0; id < length; id += 1 + (length - 1) / 101) {
    const double temperature = temperature_of(id, length), share = changed_share(temperature);
    const auto a_of = [&](const Iron& iron, bool is_present) {
      return is_present ? iron.a * iron.stretch(temperature) : no_value;
    };
    truth += fmt::format("{:5} {:11.2f} {:9.5f} {:16.4f} {:11.5f} {:18.4f}\n", id, temperature,
                         a_of(ferrite, share < 1), 1 - share, a_of(austenite, share > 0), share);
  }
  return truth;
}

}  // namespace

Sample ramp_sample(const SampleOptions& options) {
  const std::uint64_t length = options.frames.value_or(usual_length);
  const auto exposure = [length, bcc = PowderPhase(ferrite.cif(), highest_q),
                         fcc = PowderPhase(austenite.cif(), highest_q)](std::uint64_t id) {
    const double temperature = temperature_of(id, length), share = changed_share(temperature);
    PowderPattern lines(line_sigma);
    bcc.add_to(lines, mass * (1 - share), ferrite.stretch(temperature));
    fcc.add_to(lines, mass * share, austenite.stretch(temperature));
    return Exposure{.curve = [lines](double q) { return background(q) + lines(q); }, .values = {temperature}};
  };
  Sample sample{.detector = square_detector("ramp", options.side, station),
                .value_names = {"temperature"},
                .series = {{"ramp", length, exposure}},
                .files = {{"ferrite.cif", ferrite.cif()}, {"austenite.cif", austenite.cif()}},
                .truth = truth_of(length)};
  // The fitted peak is ferrite's 211, which no line of austenite comes near.
  sample.settings = nlohmann::ordered_json::parse(R"({
    "integrations": [{
      "name": "q", "bins": 1000, "unit": "q_nm^-1", "radial_range": [20, 75], "split": "no", "errors": "poisson",
      "fits": [{"name": "p211", "model": "gaussian", "range": [52, 54.6]}],
      "phases": [{"name": "ferrite", "cif": "ferrite.cif"}, {"name": "austenite", "cif": "austenite.cif"}]
    }],
    "values": ["temperature"]
  })");
  return sample;
}

}  // namespace scatterd
