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

/// These give nothing for a setting that is absent or 0, which a detector sends when nobody has set it. For
/// any other value that cannot be used, they also add a warning.
std::optional<double> positive_setting(const Json& settings, const char* key,
                                       std::vector<std::string>& warnings);
std::optional<std::uint64_t> count_setting(const Json& settings, const char* key,
                                           std::vector<std::string>& warnings);

/// These read and write every setting but the mask and the flat field. Each encoder itself writes the
/// distance and the arm's angle, whose forms differ between the protocols.
DetectorInfo read_settings(const Json& settings, const SettingKeys& keys, std::vector<std::string>& warnings);
Json write_settings(const DetectorInfo& detector, const SettingKeys& keys);

struct EncodedImage {
  FrameFormat format;
  Bytes data;
};

/// These throw InputError for an image that cannot be decoded, or is not of the detector's shape.
void set_mask(DetectorInfo& detector, const EncodedImage& image);
void set_flat(DetectorInfo& detector, const EncodedImage& image);

/// Runs `read`. If it throws, adds a warning that the message is used without `what`.
template <class Read>
void read_or_warn(std::string_view what, std::vector<std::string>& warnings, Read read) {
  try {
    read();
  } catch (const std::runtime_error& error) {
    warnings.push_back("going on without the " + std::string(what) + ": " + error.what());
  }
}

/// Gives the JSON that an appendix holds, or else its text as a string. Throws InputError if it is too long.
Json appendix_as_json(std::string_view appendix);

/// Gives Frame::values from an image's appendix, if that maps some of `names` to numbers.
std::vector<double> values_in(const Json& appendix, const std::vector<std::string>& names);

/// Gives the appendix from which `values_in` reads the frame's values, or null if there are none. Throws
/// InputError for a frame that a detector's stream cannot carry.
Json appendix_for(const Frame& frame, const std::vector<std::string>& names);

}  // namespace scatterd
