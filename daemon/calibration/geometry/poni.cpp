#include <algorithm>
#include <map>

#include "daemon/base/files.hpp"
#include "daemon/base/hash.hpp"
#include "daemon/base/log.hpp"
#include "daemon/calibration/geometry/detector.hpp"
#include "daemon/calibration/geometry/geometry.hpp"
#include "daemon/calibration/geometry/numbers.hpp"
#include "proto/json.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr auto known_keys = std::to_array<std::string_view>(
    {"poni_version", "detector", "detector_config", "pixelsize1", "pixelsize2", "splinefile", "distance",
     "dist", "poni1", "poni2", "rot1", "rot2", "rot3", "wavelength", "parallax", "calibrant", "image"});

/// The `Key: value` lines of a PONI file. If a key is repeated, its last value counts, since pyFAI used to
/// append.
class PoniFields {
 public:
  explicit PoniFields(std::string_view text) {
    for (std::size_t line = 1; !text.empty(); ++line) {
      const std::size_t end = std::min(text.find('\n'), text.size() - 1);
      add(trimmed(text.substr(0, end + 1)), line);
      text.remove_prefix(end + 1);
    }
  }

  /// Python's `None` counts as absent.
  std::optional<std::string_view> text(std::string_view key) const {
    const auto found = fields_.find(lowercase(key));
    if (found == fields_.end() || lowercase(found->second.value) == "none") return std::nullopt;
    return found->second.value;
  }

  std::optional<double> number(std::string_view key) const {
    const auto value = text(key);
    if (!value) return std::nullopt;
    return number_in(*value, fmt::format("{} on line {}", key, fields_.at(lowercase(key)).line));
  }

  double required_number(std::string_view key) const {
    if (const auto value = number(key)) return *value;
    throw InputError("it gives no number for {}", key);
  }

 private:
  struct Field {
    std::string_view value;
    std::size_t line;
  };

  static bool is_known(const std::string& key) { return std::ranges::count(known_keys, key) != 0; }

  /// Strips a trailing comment. A path or JSON may contain `#`, so a comment must follow a blank and any `}`.
  static std::string_view without_comment(std::string_view value) {
    const std::size_t from = value.rfind('}') + 1;
    return trimmed(value.substr(0, std::min(value.find(" #", from), value.find("\t#", from))));
  }

  void add(std::string_view content, std::size_t line) {
    if (content.starts_with('#')) return;
    const std::size_t colon = content.find(':');
    if (colon == std::string_view::npos) {
      if (!is_known(lowercase(content.substr(0, content.find_first_of(" \t="))))) return;
      throw InputError("line {} lacks the colon after its key: {}", line, quoted_text(content));
    }
    const std::string_view written = trimmed(content.substr(0, colon));
    const std::string key = lowercase(written);
    if (!is_known(key)) {
      throw InputError("the key {} on line {} is not supported; if it is a remark, start it with #",
                       quoted_text(written), line);
    }
    fields_[key == "dist" ? "distance" : key] = {without_comment(content.substr(colon + 1)), line};
  }

  std::map<std::string, Field> fields_;
};

/// Version 1 gives the detector's settings as lines of their own.
std::string settings_of_version_1(const PoniFields& fields) {
  Json settings = Json::object();
  if (const auto size = fields.number("PixelSize1")) settings["pixel1"] = *size;
  if (const auto size = fields.number("PixelSize2")) settings["pixel2"] = *size;
  if (const auto file = fields.text("SplineFile")) settings["splinefile"] = *file;
  return dumped(settings);
}

Detector read_detector(const PoniFields& fields, const std::filesystem::path& folder) {
  const double version = fields.number("poni_version").value_or(1);
  if (version < 1 || version > 3) throw InputError("poni_version {} is not supported; 1 to 3 are", version);
  const std::string_view name = fields.text("Detector").value_or("Detector");
  const auto settings = fields.text("Detector_config");
  if (!settings) return make_detector(name, settings_of_version_1(fields), folder);
  for (const std::string_view key : {"PixelSize1", "PixelSize2", "SplineFile"}) {
    if (fields.text(key)) log_warning("the PONI file's Detector_config replaces its {}", key);
  }
  return make_detector(name, *settings, folder);
}

bool read_parallax(const PoniFields& fields) {
  const std::string value = lowercase(fields.text("Parallax").value_or("false"));
  if (value == "true" || value == "false") return value == "true";
  throw InputError("Parallax is {}; it must be True or False", quoted_text(value));
}

void check_parallax(const Detector& detector, std::optional<double> wavelength) {
  if (!detector.sensor) throw InputError("Parallax needs a sensor in Detector_config");
  if (!wavelength) throw InputError("Parallax needs a Wavelength");
  if (!detector.flat) throw InputError("Parallax is not supported for a detector that is not flat");
  attenuation_of(detector.sensor->material, *wavelength);
}

void check(const Geometry& geometry) {
  constexpr double longest_wave = 1e-5;
  if (geometry.distance <= 0) throw InputError("Distance is {}; it must be above 0", geometry.distance);
  if (geometry.wavelength && (*geometry.wavelength <= 0 || *geometry.wavelength > longest_wave)) {
    throw InputError("Wavelength is {}; it must be in metres, such as 1.54e-10", *geometry.wavelength);
  }
  if (geometry.parallax) check_parallax(*geometry.detector, geometry.wavelength);
}

std::uint64_t checksum_of(const Geometry& g) {
  const std::vector<double> numbers{
      g.distance, g.poni1, g.poni2, g.rot1, g.rot2, g.rot3, g.wavelength.value_or(0)};
  return Hash().add(numbers).add(g.parallax).add(g.detector->checksum()).value();
}

}  // namespace

Geometry parse_poni(std::string_view text, const std::filesystem::path& folder) {
  const PoniFields fields(text);
  Geometry geometry;
  geometry.distance = fields.required_number("Distance");
  geometry.poni1 = fields.required_number("Poni1");
  geometry.poni2 = fields.required_number("Poni2");
  geometry.rot1 = fields.required_number("Rot1");
  geometry.rot2 = fields.required_number("Rot2");
  geometry.rot3 = fields.required_number("Rot3");
  geometry.wavelength = fields.number("Wavelength");
  geometry.parallax = read_parallax(fields);
  geometry.detector = std::make_shared<Detector>(read_detector(fields, folder));
  check(geometry);
  geometry.poni_text = text;
  geometry.files = geometry.detector->files;
  geometry.checksum = checksum_of(geometry);
  return geometry;
}

Geometry read_poni(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  try {
    Geometry geometry = parse_poni(text, std::filesystem::absolute(path).parent_path());
    geometry.files.insert(geometry.files.begin(), path);
    return geometry;
  } catch (const InputError& error) {
    throw InputError("PONI file {}: {}", quoted_text(path.string()), error.what());
  }
}

}  // namespace scatterd
