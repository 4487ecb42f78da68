#include "tools/scatter/init/pyfai_job.hpp"

#include <cmath>
#include <numbers>
#include <regex>
#include <set>
#include <sstream>

#include "daemon/base/files.hpp"
#include "daemon/calibration/geometry/models.hpp"
#include "daemon/calibration/geometry/named_file.hpp"
#include "daemon/calibration/geometry/settings.hpp"
#include "daemon/formats/image.hpp"
#include "proto/text.hpp"
#include "scatterd/binning.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using Path = std::filesystem::path;
using Section = nlohmann::ordered_json;
using Range = std::array<std::optional<double>, 2>;

[[noreturn]] void refuse(std::string_view key, const Json& value, std::string_view advice = "") {
  throw InputError("{} {} is not supported{}{}", key, shown(value), advice.empty() ? "" : "; ", advice);
}

/// Takes `key`, whose value must be absent or one of `honoured`.
void require(Settings& job, const std::string& key, std::initializer_list<Json> honoured,
             std::string_view advice = "") {
  const Json value = job.take(key);
  const Json compared = value.is_string() ? Json(lowercase(value.get<std::string>())) : value;
  if (!value.is_null() && std::ranges::count(honoured, compared) == 0) refuse(key, value, advice);
}

void unify_spellings(Settings& job) {
  job.alias("mask_image", "mask_file");
  job.alias("dark_current_image", "dark_current");
  job.alias("flat_field_image", "flat_field");
  job.alias("dummy", "val_dummy");
  job.alias("do_azimuth_range", "do_azimuthal_range");
  job.alias("azimuthal_range_min", "azimuth_range_min");
  job.alias("azimuthal_range_max", "azimuth_range_max");
  job.alias("do_solid_angle", "correct_solid_angle");
  job.alias("polarization_factor", "polarization_description");
  job.alias("integrator_name", "integrator_method");
}

/// Drops the values whose `do_*` switch is off. Files before version 5 keep them.
void apply_switches(Settings& job) {
  const auto cancel = [&](const std::string& key, std::initializer_list<const char*> values) {
    if (job.flag(key).value_or(true)) return;
    for (const char* value : values) job.take(value);
  };
  cancel("do_2d", {"nbpt_azim"});
  cancel("do_mask", {"mask_file"});
  cancel("do_dark", {"dark_current"});
  cancel("do_flat", {"flat_field"});
  cancel("do_dummy", {"val_dummy", "delta_dummy"});
  cancel("do_polarization", {"polarization_description", "polarization_offset"});
  cancel("do_radial_range", {"radial_range", "radial_range_min", "radial_range_max"});
  cancel("do_azimuthal_range", {"azimuth_range", "azimuth_range_min", "azimuth_range_max"});
  cancel("do_ip_range", {"ip_range", "ip_range_min", "ip_range_max"});
  cancel("do_oop_range", {"oop_range", "oop_range_min", "oop_range_max"});
}

void check_operation(Settings& job) {
  require(job, "application", {"pyfai-integrate", "worker", "poni"});
  if (const double version = job.number("version").value_or(1); version < 1 || version > 5) {
    throw InputError("version {} is not supported; 1 to 5 are", version);
  }
  require(job, "polarization_offset", {0});
  // These say where pyFAI computes, not what.
  job.take("opencl_device");
  job.take("do_opencl");
}

/// The detector's settings, with absolute paths. Version 1 has them among the geometry's keys.
Json detector_settings(Settings& geometry, bool is_generic, const Path& folder) {
  Json settings = geometry.take("detector_config");
  if (settings.is_string()) settings = parse_json(settings.get<std::string>(), "detector_config");
  if (settings.is_null()) settings = Json::object();
  if (!settings.is_object()) refuse("detector_config", settings);
  for (const char* key : {"pixel1", "pixel2"}) {
    if (const auto size = geometry.number(key); size && is_generic) settings.emplace(key, *size);
  }
  if (geometry.has("splinefile")) settings.emplace("splineFile", geometry.text("splinefile"));
  for (const auto& [key, value] : settings.items()) {
    const std::string name = value.is_string() ? value.get<std::string>() : "";
    if ((lowercase(key) == "splinefile" || key == "filename") && !name.empty()) {
      value = named_file(key, name, folder).string();
    }
  }
  return settings;
}

std::string detector_lines(Settings& geometry, bool parallax, const Path& folder) {
  if (!geometry.has("detector") && !geometry.has("detector_config") && !geometry.has("pixel1")) return "";
  std::string name = geometry.text("detector");
  const bool is_generic = name.empty() || lowercase(name) == "detector";
  Json settings = detector_settings(geometry, is_generic, folder);
  if (is_generic) {
    name = "Detector";
  } else if (const std::vector<Model> models = models_named(name); !models.empty()) {
    name = models.front().name();
  } else if (const auto file = find_named_file(name, folder)) {
    name = "NexusDetector";
    settings["filename"] = file->string();
  } else if (name.find_first_of("\r\n") != std::string::npos) {
    refuse("detector", name);
  }
  const double version = settings.contains("orientation") ? 2.1 : 2;
  return fmt::format("poni_version: {}\nDetector: {}\nDetector_config: {}\n", parallax ? 3 : version, name,
                     dumped(settings));
}

std::string poni_lines(Settings& geometry, const Path& folder) {
  if (const double version = geometry.number("poni_version").value_or(1); version > 3)
    refuse("poni_version", version);
  geometry.alias("dist", "distance");
  const bool parallax = geometry.flag("parallax").value_or(false);
  std::string text = detector_lines(geometry, parallax, folder);
  for (const char* key : {"Distance", "Poni1", "Poni2", "Rot1", "Rot2", "Rot3", "Wavelength"}) {
    if (const auto value = geometry.number(lowercase(key))) text += fmt::format("{}: {}\n", key, *value);
  }
  return parallax ? text + "Parallax: True\n" : text;
}

/// The geometry is in the object `poni` from version 4, and at the top before. In version 1, `poni` is
/// the file that fills in what the top lacks.
std::string poni_text_of(Settings& job, const Path& folder) {
  const Json poni = job.take("poni");
  if (poni.is_object()) {
    Settings geometry(poni, "poni");
    std::string text = poni_lines(geometry, folder);
    geometry.refuse_the_rest();
    return text;
  }
  const bool is_complete = job.has("dist") && (job.has("detector") || job.has("pixel1"));
  std::string text = poni_lines(job, folder);
  if (is_complete) return text;
  if (!poni.is_string()) throw InputError("it holds no geometry, so it is no file of pyFAI-integrate's");
  return read_text_file(named_file("PONI file", poni.get<std::string>(), folder)) + "\n" + text;
}

/// pyFAI may name an image as fabio:///FILE, or as silx:///FILE?path=/DATASET.
std::string location_in(const std::string& url) {
  static const std::regex form("(?:fabio|silx):(?://)?([^?]*)(?:\\?(?:path=)?(/[^&]*))?");
  constexpr std::size_t longest = 4096;  // The matcher's stack grows with the text.
  std::smatch parts;
  if (url.size() > longest || !std::regex_match(url, parts, form)) return url;
  return parts[1].str() + (parts[2].matched ? "::" + parts[2].str() : "");
}

/// Returns the locations, for `read_image`, of the images that `key` names.
std::vector<std::string> image_locations(Settings& job, const std::string& key, const Path& folder) {
  const Json value = job.take(key);
  std::vector<std::string> locations;
  for (const Json& item : value.is_array() || value.is_null() ? value : Json::array({value})) {
    if (!item.is_string()) refuse(key, value);
    const std::string given = location_in(item.get<std::string>());
    std::error_code ignored;
    // Version 1 lists files with commas between them.
    const char separator = exists(folder / file_of(given), ignored) ? '\0' : ',';
    std::istringstream list(given);
    for (std::string location; std::getline(list, location, separator);) {
      const std::string file = file_of(location).string();
      locations.push_back(named_file(key, std::string(trimmed(file)), folder).string() +
                          location.substr(file.size()));
    }
  }
  return locations;
}

std::optional<double> polarization_of(Settings& job) {
  const std::string key = "polarization_description";
  const Json value = job.take(key);
  if (!value.is_array()) return job.as_number(value, key);
  if (value.size() != 2 || job.as_number(value[1], key).value_or(0) != 0) {
    refuse(key, value, "the axis offset must be 0");
  }
  return job.as_number(value[0], key);
}

Section corrections_of(Settings& job, const Path& folder) {
  Section corrections;
  for (const auto& [key, role] :
       {std::pair{"mask_file", "mask"}, {"dark_current", "dark"}, {"flat_field", "flat"}}) {
    const std::vector<std::string> locations = image_locations(job, key, folder);
    if (locations.size() > 1 && role == std::string_view("mask")) refuse(key, locations, "give one mask");
    if (!locations.empty())
      corrections[role] = locations.size() == 1 ? Section(locations[0]) : Section(locations);
  }
  if (const double factor = job.number("normalization_factor").value_or(1); factor != 1)
    corrections["normalization_factor"] = factor;
  corrections["solid_angle"] = job.flag("correct_solid_angle").value_or(true);
  if (const auto factor = polarization_of(job)) corrections["polarization"] = *factor;
  const auto delta = job.number("delta_dummy");
  if (const auto dummy = job.number("val_dummy")) {
    corrections["dummy"] = *dummy;
    corrections["delta_dummy"] = delta.value_or(0);
  }
  return corrections;
}

/// pyFAI's method is either one word or [split, algorithm, implementation]. A list of five elements has the
/// dimension first.
std::string split_of(const Json& method) {
  constexpr std::size_t with_dimension = 5;
  const bool is_list = method.is_array() && !method.empty();
  const Json& split = is_list ? method[method.size() == with_dimension ? 1 : 0] : method;
  if (split.is_null() || split == "*") return "bbox";
  const std::string word = split.is_string() ? lowercase(split.get<std::string>()) : "";
  const auto holds = [&](std::string_view part) { return word.find(part) != std::string::npos; };
  if (holds("full") || holds("splitpixel")) return "full";
  if (word == "no" || holds("nosplit") || word == "numpy" || word == "python" || word == "cython")
    return "no";
  if (holds("bbox") || holds("csr") || holds("lut")) return "bbox";
  refuse("method", method, "the splittings are no, bbox and full");
}

std::string unit_of(Settings& job) {
  const Json value = job.take("unit");
  if (value.is_null()) return "2th_deg";
  const Json& radial = value.is_array() && value.size() == 2 && value[1] == "chi_deg" ? value[0] : value;
  if (!radial.is_string()) refuse("unit", value);
  return canonical_unit(radial.get<std::string>());
}

std::string errors_of(Settings& job) {
  const bool old_switch = job.flag("do_poisson").value_or(false);
  std::string model = lowercase(job.text("error_model"));
  if (model == "poisson" || (model.empty() && old_switch)) return "poisson";
  if (model.empty() || model == "no" || model == "none") return "none";
  if (model == "azimuthal" || model == "hybrid") return model;
  refuse("error_model", model, "a variance is given as an image, with corrections.variance");
}

Range range_of(Settings& job, const std::string& key) {
  const Range ends{job.number(key + "_min"), job.number(key + "_max")};
  const Json value = job.take(key);
  if (value.is_null()) return ends;
  if (!value.is_array() || value.size() != 2) refuse(key, value);
  return {job.as_number(value[0], key), job.as_number(value[1], key)};
}

/// Gives null for a range that is open at both ends.
Section closed_range_of(Settings& job, const std::string& key) {
  const auto [low, high] = range_of(job, key);
  if (low && high) return {std::min(*low, *high), std::max(*low, *high)};
  if (low || high) throw InputError("a {} with one open end is not supported; give both ends", key);
  return nullptr;
}

void add_ranges(Settings& job, bool is_cake, Section& integration) {
  if (Section range = closed_range_of(job, "radial_range"); !range.is_null())
    integration["radial_range"] = std::move(range);
  const double cut = job.flag("chi_discontinuity_at_0").value_or(false) ? 0 : -180;
  const auto [from, to] = range_of(job, "azimuth_range");
  if (!from && !to && (cut != 0 || !is_cake)) return;
  double start = from.value_or(cut), end = to.value_or(cut + 360);
  // pyFAI lets a sector end below its start; a config's must rise.
  if (end <= start && end <= 0) end += 360;
  if (end <= start) start -= 360;
  integration["azimuth_range"] = {start, end};
}

/// Adds the way in which pyFAI's integrator drops outliers, if it does.
void add_outlier_removal(Settings& job, Section& integration) {
  const Json given = job.take("extra_options");
  Settings options(given.is_null() ? Json::object() : given, "extra_options");
  if (options.has("error_model")) integration["errors"] = errors_of(options);
  const std::string method =
      job.has("integrator_method") ? lowercase(job.text("integrator_method")) : "integrate";
  if (method == "sigma_clip" || method == "sigma_clip_ng") {
    integration["sigma_clip"] = {{"threshold", options.number("thres").value_or(5)},
                                 {"cycles", count_of(options.number("max_iter").value_or(5), "max_iter")}};
    if (integration["errors"] == "none") integration["errors"] = "azimuthal";
  } else if (method == "medfilt1d_ng") {
    const Json percent = options.take("percentile");
    const auto quantile = [&](const Json& one) {
      return options.as_number(one, "percentile").value_or(50) / 100;
    };
    const bool is_range = percent.is_array() && percent.size() == 2;
    integration["median"]["quantiles"] =
        std::minmax({quantile(is_range ? percent[0] : percent), quantile(is_range ? percent[1] : percent)});
  } else if (!std::set<std::string>{"integrate", "integrate1d", "integrate1d_ng", "integrate2d",
                                    "integrate2d_ng"}
                  .contains(method)) {
    refuse("integrator_method", method);
  }
  options.refuse_the_rest();
}

std::uint64_t count_in(Settings& job, const std::string& key, std::uint64_t otherwise = Binning().bins) {
  const auto value = job.number(key);
  return value ? count_of(*value, key) : otherwise;
}

/// pyFAI keeps radians, from 0 to 2π. The rounding takes away what converting them to and fro has added.
double degrees_of(Settings& unit, const std::string& key) {
  const double degrees = std::remainder(unit.number(key).value_or(0) * 180 / std::numbers::pi, 360);
  return std::round(degrees * 1e10) / 1e10 + 0.0;
}

struct FibreAxis {
  Section axis;  ///< As the config's `second_axis` has it.
  Section grazing;
};

/// `direction` is "ip" or "oop". A unit is its name, or an object that has the sample's angles too.
FibreAxis fibre_axis_of(Settings& job, const std::string& direction) {
  const std::string key = "unit_" + direction;
  const Json given = job.take(key);
  Settings unit(given.is_string() ? Json{{"name", given}} : given, key);
  const std::string name = unit.has("name") ? unit.text("name") : fmt::format("q{}_nm^-1", direction);
  FibreAxis found{{{"unit", canonical_unit(name)}, {"bins", count_in(job, "npt_" + direction)}},
                  {{"incidence_deg", degrees_of(unit, "incident_angle")},
                   {"tilt_deg", degrees_of(unit, "tilt_angle")},
                   {"sample_orientation", count_in(unit, "sample_orientation", 1)}}};
  unit.refuse_the_rest();
  if (Section range = closed_range_of(job, direction + "_range"); !range.is_null())
    found.axis["range"] = std::move(range);
  return found;
}

/// As in pyFAI, the angles of the in-plane unit hold for both axes.
Section fibre_integration_of(Settings& job) {
  const auto [in_plane, grazing] = fibre_axis_of(job, "ip");
  const Section out_of_plane = fibre_axis_of(job, "oop").axis;
  // pyFAI 2026.9 saves integration_1d as false even for a cut, which then shows only in the method.
  const Json integrator = job.take("integrator_method");
  const auto is_one_of = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return integrator == name; });
  };
  const bool has_cut_method = is_one_of({"integrate_fiber", "integrate1d_fiber",
                                         "integrate_grazing_incidence", "integrate1d_grazing_incidence"});
  if (!integrator.is_null() && !has_cut_method &&
      !is_one_of({"integrate2d_fiber", "integrate2d_grazing_incidence"}))
    throw InputError("integrator_method is {}, which is no method of a FiberIntegrator", dumped(integrator));
  const bool is_cut = job.flag("integration_1d").value_or(false) || has_cut_method;
  const bool runs_out_of_plane = job.flag("vertical_integration").value_or(true) && is_cut;
  const Section& first = runs_out_of_plane ? out_of_plane : in_plane;
  Section second = runs_out_of_plane ? in_plane : out_of_plane;
  if (is_cut) second.erase("bins");

  const Json method = job.take("method");
  Section integration{{"bins", first["bins"]},
                      {"unit", first["unit"]},
                      {"split", method.is_null() ? "no" : split_of(method)},
                      {"errors", errors_of(job)}};
  if (first.contains("range")) integration["radial_range"] = first["range"];
  integration["second_axis"] = second;
  integration["grazing"] = grazing;
  require(job, "extra_options", {Json::object()});
  require(job, "chi_discontinuity_at_0", {false});
  return integration;
}

Section integration_of(Settings& job) {
  if (job.has("npt_ip") || job.has("npt_oop")) {
    require(job, "integrator_class", {"fiberintegrator"});
    return fibre_integration_of(job);
  }
  require(job, "integrator_class", {"azimuthalintegrator"}, "a FiberIntegrator needs npt_ip and npt_oop");
  Section integration{{"bins", count_in(job, "nbpt_rad")},
                      {"unit", unit_of(job)},
                      {"split", split_of(job.take("method"))},
                      {"errors", errors_of(job)}};
  const std::uint64_t sectors = count_in(job, "nbpt_azim", 1);
  if (sectors > 1) integration["azimuth_bins"] = sectors;
  add_ranges(job, sectors > 1, integration);
  add_outlier_removal(job, integration);
  return integration;
}

}  // namespace

PyfaiJob parse_pyfai_job(std::string_view text, const Path& folder) {
  Settings job(parse_json(text, "it"), "the file");
  unify_spellings(job);
  apply_switches(job);
  check_operation(job);
  job.take("shape");  // Ignored: it is only the shape of the last frame that pyFAI saw.
  PyfaiJob result{poni_text_of(job, folder), corrections_of(job, folder), integration_of(job),
                  job.text("monitor_name")};
  if (!result.monitor_name.empty()) result.corrections["monitor"] = true;
  job.refuse_the_rest();
  return result;
}

}  // namespace scatterd
