// What Stream V1 and V2 share: the detector's settings, its images, and the user's appendices.
#pragma once

#include "proto/json.hpp"

namespace scatterd {

/// The names that a protocol has for the settings in DetectorInfo, where the two differ.
struct SettingKeys {
  const char *description, *columns, *rows, *pixel_x, *pixel_y, *wavelength, *saturation, *flat_applied;
};

inline constexpr SettingKeys stream_v1_keys{"description",
                                            "x_pixels_in_detector",
                                            "y_pixels_in_detector",
                                            "x_pixel_size",
                                            "y_pixel_size",
                                            "wavelength",
                                            "countrate_correction_count_cutoff",
                                            "flatfield_correction_applied"};
inline constexpr SettingKeys stream_v2_keys{"detector_description", "image_size_x",     "image_size_y",
                                            "pixel_size_x",         "pixel_size_y",     "incident_wavelength",
                                            "saturation_value",     "flatfield_enabled"};

/// A setting is absent, 0 (which a detector sends when nobody has set it), or of use; else it gets a warning.
std::optional<double> positive_setting(const Json& settings, const char* key,
                                       std::vector<std::string>& warnings);
std::optional<std::uint64_t> count_setting(const Json& settings, const char* key,
                                           std::vector<std::string>& warnings);

/// All but the mask and the flat field.
DetectorInfo read_settings(const Json& settings, const SettingKeys& keys, std::vector<std::string>& warnings);
Json write_settings(const DetectorInfo& detector, const SettingKeys& keys);

struct EncodedImage {
  FrameFormat format;
  Bytes data;
};

/// These throw InputError for an image that cannot be decoded, or is not of the detector's shape.
void set_mask(DetectorInfo& detector, const EncodedImage& image);
void set_flat(DetectorInfo& detector, const EncodedImage& image);

/// Runs `read`; if that fails, the start message does without `what`, with a warning.
template <class Read>
void read_or_warn(std::string_view what, std::vector<std::string>& warnings, Read read) {
  try {
    read();
  } catch (const std::runtime_error& error) {
    warnings.push_back("going on without the " + std::string(what) + ": " + error.what());
  }
}

/// An appendix is free text: the JSON that it holds, or else the text itself. Throws InputError past the
/// limit.
Json appendix_as_json(std::string_view appendix);

/// Frame::values from an image's appendix, where that maps some of `names` to numbers.
std::vector<double> values_in(const Json& appendix, const std::vector<std::string>& names);

/// The appendix for `values_in`, or null. Throws InputError for what no detector's stream can carry.
Json appendix_for(const Frame& frame, const std::vector<std::string>& names);

}  // namespace scatterd
