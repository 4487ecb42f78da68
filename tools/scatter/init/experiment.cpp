#include "tools/scatter/init/experiment.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using Section = nlohmann::ordered_json;

constexpr double synchrotron_polarization = 0.99;

/// An option's text of the `form` NAME=NUMBER:NUMBER, with as many numbers as that has. The name is
/// there only if the form has one.
struct NamedNumbers {
  NamedNumbers(std::string_view option, std::string_view text, std::string_view form) {
    const auto refuse = [&] { throw InputError("{} takes {}, not {}", option, form, quoted_text(text)); };
    std::string_view rest = text;
    if (form.starts_with("NAME=")) {
      const std::size_t equals = rest.rfind('=');
      if (equals == 0 || equals == std::string_view::npos) refuse();
      name = trimmed(rest.substr(0, equals));
      rest.remove_prefix(equals + 1);
    }
    for (auto left = std::ranges::count(form, ':'); left >= 0; --left) {
      const std::size_t colon = std::min(rest.find(':'), rest.size());
      const std::string_view part = trimmed(rest.substr(0, colon));
      const auto [end, error] = std::from_chars(part.begin(), part.end(), numbers.emplace_back());
      if (error != std::errc() || end != part.end() || !std::isfinite(numbers.back()) ||
          (left == 0) != (colon == rest.size()))
        refuse();
      rest.remove_prefix(std::min(colon + 1, rest.size()));
    }
  }

  std::string name;
  std::vector<double> numbers;
};

Section range_in(std::string_view option, const std::string& text) {
  return NamedNumbers(option, text, "LOW:HIGH").numbers;
}

void add_scan_axis(Section& config, const char* key, std::string_view option, const std::string& text) {
  if (text.empty()) throw InputError("--preset ct needs {} NAME=FIRST:LAST:POINTS", option);
  const auto [name, numbers] = NamedNumbers(option, text, "NAME=FIRST:LAST:POINTS");
  if (!(numbers[2] >= 1 && numbers[2] <= UINT32_MAX) || numbers[2] != std::floor(numbers[2]))
    throw InputError("{} needs a whole number of points, not {}", option, numbers[2]);
  config["values"].push_back(name);
  config["scan"][key] = {{"value", name},
                         {"range", {numbers[0], numbers[1]}},
                         {"points", static_cast<std::uint32_t>(numbers[2])}};
}

void set_up_saxs(const Experiment& given, Section& config, Section& curve) {
  curve.update({{"bins", given.bins.value_or(200)}, {"spacing", "log"}, {"split", "no"}});
  curve["background"] = {{"series", given.buffer.empty() ? "buffer*" : given.buffer}};
  curve["average"] = {{"reject", {{"test", "cormap"}}}};
  curve["fits"].push_back({{"name", "size"}, {"model", "guinier"}});
  if (given.transmission.empty()) return;
  curve["background"]["transmission"] = given.transmission;
  config["values"].push_back(given.transmission);
}

/// The range and the bins are those of the rings, and the curve shows the whole detector.
void set_up_xpcs(const Experiment& given, Section& config, Section& curve) {
  Section rings{{"bins", given.bins.value_or(8)}, {"unit", curve["unit"]}};
  if (!given.range.empty()) rings["radial_range"] = curve["radial_range"];
  curve.erase("radial_range");
  curve["bins"] = 200;
  curve["average"] = {{"series", true}};
  Section xpcs{{"rings", rings}, {"static_bins", 10}, {"fit", {{"model", "exponential"}}}};
  if (given.frame_time) xpcs["frame_time"] = *given.frame_time;
  config["xpcs"] = xpcs;
}

void set_up_ct(const Experiment& given, Section& config, const Section& curve) {
  add_scan_axis(config, "fast", "--translation", given.translation);
  add_scan_axis(config, "slow", "--rotation", given.rotation);
  config["tomography"] = {{"integration", curve["name"]}};
}

/// Gives the map, and the cut if one is asked for. Both have about two pixels in a bin.
Section grazing_integrations(const Experiment& given, const Section& curve, std::optional<Shape> shape) {
  if (!given.incidence) throw InputError("--preset grazing needs --incidence");
  const std::string unit = curve["unit"];
  if (!unit.starts_with("q_")) throw InputError("--preset grazing needs the unit q_nm^-1 or q_A^-1");
  if (given.cut.empty() && !given.fits.empty()) throw InputError("with --preset grazing, --fit needs --cut");
  const std::string in_plane = "qip" + unit.substr(1), out_of_plane = "qoop" + unit.substr(1);
  const std::uint64_t bins =
      given.bins.value_or(shape ? std::clamp(std::min(shape->rows, shape->columns) / 2, 50U, 500U) : 500);
  const Section grazing{{"incidence_deg", *given.incidence},
                        {"sample_orientation", given.sample_orientation.value_or(1)}};
  Section map{{"name", "map"}, {"unit", in_plane}, {"bins", bins}, {"split", "bbox"}};
  if (!given.range.empty()) map["radial_range"] = curve["radial_range"];
  map.update({{"second_axis", {{"unit", out_of_plane}, {"bins", bins}}}, {"grazing", grazing}});
  map["publish"] = {{"arrays", {"intensity"}}};
  if (given.cut.empty()) return Section::array({map});
  Section cut = curve;
  cut.erase("radial_range");
  cut.update({{"name", "cut"},
              {"unit", out_of_plane},
              {"bins", bins},
              {"second_axis", {{"unit", in_plane}, {"range", range_in("--cut", given.cut)}}},
              {"grazing", grazing}});
  return Section::array({map, cut});
}

/// Gives about one bin for each pixel of the frame's diagonal.
std::uint64_t bins_for(Shape shape) {
  return std::clamp<std::uint64_t>(100 * std::llround(std::hypot(shape.rows, shape.columns) / 100), 300,
                                   4000);
}

void check_options_suit_preset(const Experiment& given) {
  const auto check = [&](bool is_given, std::string_view option, std::string_view preset) {
    if (is_given && given.preset != preset) throw InputError("{} needs --preset {}", option, preset);
  };
  check(!given.buffer.empty(), "--buffer", "saxs");
  check(!given.transmission.empty(), "--transmission", "saxs");
  check(given.frame_time.has_value(), "--frame-time", "xpcs");
  check(!given.translation.empty(), "--translation", "ct");
  check(!given.rotation.empty(), "--rotation", "ct");
  check(given.incidence.has_value(), "--incidence", "grazing");
  check(given.sample_orientation.has_value(), "--sample-orientation", "grazing");
  check(!given.cut.empty(), "--cut", "grazing");
  if (given.preset == "grazing" && !given.phases.empty())
    throw InputError("--phase needs a radial axis, which --preset grazing does not have");
}

}  // namespace

std::vector<Argument> Experiment::arguments() {
  return {
      {"--preset",
       &preset,
       "Set up this experiment, and explain each key in a comment",
       false,
       {"powder", "saxs", "xpcs", "ct", "grazing"}},
      {"--unit", &unit, "The unit of the axis, such as q_A^-1 or 2th_deg (default: q_nm^-1)"},
      {"--range", &range, "LOW:HIGH of the axis, or of the rings of xpcs (default: the whole detector)"},
      {"--bins", &bins, "The bins of the axis, or the rings of xpcs"},
      {"--polarization", &polarization, "pyFAI's polarization factor (default: 0.99 with a preset)"},
      {"--phase", &phases, "The CIF file of a phase to follow; it may be repeated"},
      {"--fit", &fits, "NAME=LOW:HIGH of a peak to fit; it may be repeated"},
      {"--buffer", &buffer, "For saxs: the names of the series to subtract (default: buffer*)"},
      {"--transmission", &transmission, "For saxs: the name of the value with each frame's transmission"},
      {"--frame-time", &frame_time, "For xpcs: the seconds from frame to frame (default: the detector's)"},
      {"--translation", &translation, "For ct: NAME=FIRST:LAST:POINTS of the motor that moves along a line"},
      {"--rotation", &rotation, "For ct: NAME=FIRST:LAST:POINTS of the motor that turns, in degrees"},
      {"--incidence", &incidence, "For grazing: the angle of incidence in degrees"},
      {"--sample-orientation", &sample_orientation, "For grazing: pyFAI's number, from 1 to 8 (default: 1)"},
      {"--cut", &cut, "For grazing: LOW:HIGH of in-plane q, for a cut along out-of-plane q"}};
}

void Experiment::apply_to(Section& config, std::optional<Shape> shape) const {
  check_options_suit_preset(*this);
  Section curve = config["integrations"][0];
  if (polarization || !preset.empty())
    config["corrections"]["polarization"] = polarization.value_or(synchrotron_polarization);
  if (!preset.empty() && shape) curve["bins"] = bins_for(*shape);
  if (bins) curve["bins"] = *bins;
  if (!range.empty()) curve["radial_range"] = range_in("--range", range);
  // Most pixels of these experiments have no count, and pyFAI's floor would inflate the errors.
  if (!preset.empty() && preset != "powder") curve["poisson_floor"] = false;
  for (const std::string& fit : fits) {
    const auto [name, ends] = NamedNumbers("--fit", fit, "NAME=LOW:HIGH");
    curve["fits"].push_back({{"name", name}, {"model", "pseudo_voigt"}, {"range", ends}});
  }
  for (const std::string& cif : phases)
    curve["phases"].push_back({{"name", std::filesystem::path(cif).stem().string()}, {"cif", cif}});
  if (preset == "saxs") set_up_saxs(*this, config, curve);
  if (preset == "xpcs") set_up_xpcs(*this, config, curve);
  if (preset == "ct") set_up_ct(*this, config, curve);
  config["integrations"] =
      preset == "grazing" ? grazing_integrations(*this, curve, shape) : Section::array({curve});
}

}  // namespace scatterd
