#include "proto/dectris/detector.hpp"

#include <cmath>
#include <cstring>

#include "proto/codecs/codecs.hpp"
#include "proto/detector_rules.hpp"
#include "proto/limits.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr double angstrom = 1e-10;

std::optional<double> number_setting(const Json& settings, const char* key,
                                     std::vector<std::string>& warnings) {
  const Json* value = member(settings, key);
  if (value == nullptr) return std::nullopt;
  if (value->is_number() && std::isfinite(value->get<double>())) return value->get<double>();
  warnings.push_back(fmt::format("going on without \"{}\": {} is not a number", key, shown(*value)));
  return std::nullopt;
}

/// Stream V2 has no distance but the length along the beam of the detector's translation.
std::optional<double> distance_in(const Json& settings, std::vector<std::string>& warnings) {
  if (const auto distance = positive_setting(settings, "detector_distance", warnings)) return distance;
  const Json* translation = member(settings, "detector_translation");
  if (translation == nullptr || !translation->is_array() || translation->size() != 3) return std::nullopt;
  const double along = translation->back().is_number() ? std::abs(translation->back().get<double>()) : 0;
  return std::isnormal(along) ? std::optional(along) : std::nullopt;
}

/// Decodes `image` and gives `convert` of each pixel.
template <class Result, class Convert>
std::vector<Result> pixels_of(DetectorInfo& detector, const EncodedImage& image, Convert convert) {
  if (detector.shape && *detector.shape != image.format.shape) {
    throw InputError("its shape is {}, but the detector's is {}", to_string(image.format.shape),
                     to_string(*detector.shape));
  }
  const std::vector<std::uint8_t> decoded = decode_frame(image.format, image.data);
  detector.shape = image.format.shape;
  std::vector<Result> result(image.format.shape.pixels());
  with_type(image.format.dtype, [&](auto pixel) {
    for (std::size_t i = 0; i < result.size(); ++i) {
      std::memcpy(&pixel, &decoded[i * sizeof pixel], sizeof pixel);
      result[i] = convert(pixel);
    }
  });
  return result;
}

}  // namespace

std::optional<double> positive_setting(const Json& settings, const char* key,
                                       std::vector<std::string>& warnings) {
  const double number = number_setting(settings, key, warnings).value_or(0);
  if (number < 0) warnings.push_back(fmt::format("going on without \"{}\": {} is negative", key, number));
  return number > 0 ? std::optional(number) : std::nullopt;
}

std::optional<std::uint64_t> count_setting(const Json& settings, const char* key,
                                           std::vector<std::string>& warnings) {
  std::uint64_t count = 0;
  if (const Json* value = member(settings, key)) {
    read_or_warn(fmt::format("setting \"{}\"", key), warnings, [&] { count = count_of(*value, "it"); });
  }
  return count > 0 ? std::optional(count) : std::nullopt;
}

DetectorInfo read_settings(const Json& settings, const SettingKeys& keys,
                           std::vector<std::string>& warnings) {
  DetectorInfo detector;
  if (const Json* text = member(settings, keys.description); text != nullptr && text->is_string()) {
    detector.description = text->get<std::string>();
  }
  const auto rows = count_setting(settings, keys.rows, warnings);
  const auto columns = count_setting(settings, keys.columns, warnings);
  read_or_warn("detector's shape", warnings, [&] {
    if (rows && columns) detector.shape = checked_shape(*rows, *columns);
  });
  detector.pixel_x = positive_setting(settings, keys.pixel_x, warnings);
  detector.pixel_y = positive_setting(settings, keys.pixel_y, warnings);
  detector.beam_x = number_setting(settings, "beam_center_x", warnings);
  detector.beam_y = number_setting(settings, "beam_center_y", warnings);
  if (detector.beam_x == 0.0 && detector.beam_y == 0.0) detector.beam_x = detector.beam_y = std::nullopt;
  detector.distance = distance_in(settings, warnings);
  if (const auto wavelength = positive_setting(settings, keys.wavelength, warnings)) {
    detector.wavelength = *wavelength * angstrom;
  }
  detector.frame_time = positive_setting(settings, "frame_time", warnings);
  detector.count_time = positive_setting(settings, "count_time", warnings);
  // Stream V2 has the start of each axis of the goniometer, and V1 a key for each.
  const Json* axes = member(settings, "goniometer");
  const Json* arm = axes != nullptr ? member(*axes, "two_theta") : nullptr;
  const Json* angle = arm != nullptr ? member(*arm, "start") : member(settings, "two_theta_start");
  if (angle != nullptr && angle->is_number() && std::abs(angle->get<double>()) > least_arm_angle)
    detector.two_theta = angle->get<double>();
  detector.saturation = count_setting(settings, keys.saturation, warnings);
  detector.underload = number_setting(settings, "underload_value", warnings);
  detector.error_value = number_setting(settings, "error_value", warnings);
  // Detectors apply their flat field unless told not to, so only a plain "no" lets it be applied here.
  const Json* applied = member(settings, keys.flat_applied);
  detector.flat_applied = applied == nullptr || (*applied != false && *applied != 0);
  return detector;
}

Json write_settings(const DetectorInfo& detector, const SettingKeys& keys) {
  Json settings{{keys.description, valid_utf8(detector.description)},
                {keys.flat_applied, detector.flat_applied}};
  const auto put = [&](const char* key, const auto& value) {
    if (value) settings[key] = *value;
  };
  if (detector.shape) {
    settings[keys.rows] = detector.shape->rows;
    settings[keys.columns] = detector.shape->columns;
  }
  put(keys.pixel_x, detector.pixel_x);
  put(keys.pixel_y, detector.pixel_y);
  put("beam_center_x", detector.beam_x);
  put("beam_center_y", detector.beam_y);
  put("frame_time", detector.frame_time);
  put("count_time", detector.count_time ? detector.count_time : detector.frame_time);
  put("underload_value", detector.underload);
  put("error_value", detector.error_value);
  put(keys.saturation, detector.saturation);
  if (detector.wavelength) settings[keys.wavelength] = *detector.wavelength / angstrom;
  return settings;
}

void set_mask(DetectorInfo& detector, const EncodedImage& image) {
  detector.mask = pixels_of<std::uint8_t>(detector, image, [](auto pixel) { return rejects_pixel(pixel); });
}

void set_flat(DetectorInfo& detector, const EncodedImage& image) {
  detector.flat = pixels_of<float>(detector, image, [](auto pixel) { return static_cast<float>(pixel); });
}

Json appendix_as_json(std::string_view appendix) {
  if (appendix.size() > max_header_bytes) {
    throw InputError("it has {} bytes, past the limit of {}", appendix.size(), max_header_bytes);
  }
  if (trimmed(appendix).empty()) return nullptr;
  try {
    return parse_json(appendix, "the appendix");
  } catch (const InputError&) {
    return valid_utf8(appendix);
  }
}

std::vector<double> values_in(const Json& appendix, const std::vector<std::string>& names) {
  std::vector<double> values;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Json* value = member(appendix, names[i].c_str());
    if (value == nullptr || !value->is_number()) continue;
    values.resize(names.size(), no_value);
    values[i] = value->get<double>();
  }
  return values;
}

Json appendix_for(const Frame& frame, const std::vector<std::string>& names) {
  if (!frame.error.empty()) throw InputError("frame {} is corrupt: {}", frame.id, frame.error);
  if (!std::isnan(frame.monitor)) throw InputError("a detector's stream cannot carry a monitor");
  Json appendix;
  for (std::size_t i = 0; i < std::min(names.size(), frame.values.size()); ++i) {
    if (std::isfinite(frame.values[i])) appendix[names[i]] = frame.values[i];
  }
  return appendix;
}

}  // namespace scatterd
