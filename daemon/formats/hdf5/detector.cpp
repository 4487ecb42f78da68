#include "daemon/formats/hdf5/detector.hpp"

#include <array>
#include <cmath>

#include "daemon/formats/hdf5/dataset.hpp"
#include "proto/text.hpp"

namespace scatterd::h5in {
namespace {

constexpr std::string_view detector_group = "/entry/instrument/detector/";

std::string in_detector(std::string_view name) {
  return std::string(detector_group).append(name);
}

/// A value of zero counts as absent, since detectors write it for a setting that was never made.
std::optional<double> positive_at(hid_t file, const std::string& path) {
  const std::optional<double> value = number_at(file, path);
  return value && *value > 0 && std::isfinite(*value) ? value : std::nullopt;
}

/// Gives a length in metres, or nothing if its unit is unknown.
std::optional<double> length_at(hid_t file, const std::string& path, std::string_view usual_unit = "m") {
  constexpr std::array<std::pair<std::string_view, double>, 9> units{{{"m", 1},
                                                                      {"cm", 1e-2},
                                                                      {"mm", 1e-3},
                                                                      {"um", 1e-6},
                                                                      {"micron", 1e-6},
                                                                      {"microns", 1e-6},
                                                                      {"nm", 1e-9},
                                                                      {"angstrom", 1e-10},
                                                                      {"a", 1e-10}}};
  const std::optional<double> value = positive_at(file, path);
  const std::vector<std::string> stated = texts_at(file, path, "units");
  const std::string unit = lowercase(stated.empty() ? usual_unit : stated[0]);
  for (const auto& [name, metres] : units) {
    if (value && unit == name) return *value * metres;
  }
  return std::nullopt;
}

std::optional<Image> image_at(hid_t file, const std::string& channel, const std::string& name) {
  for (const std::string& group : {channel + "_channel/", std::string("detectorSpecific/"), std::string()}) {
    const std::string path = in_detector(group + name);
    if (!has_dataset(file, path) || sizes_of(open_dataset(file, path)).size() != 2) continue;
    try {
      if (const std::optional<StoredImage> stored = open_images(file, path)->image(0))
        return image_of(*stored);
    } catch (const std::runtime_error& error) {
      throw InputError("{}: {}", path, error.what());
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> count_of(std::optional<double> value) {
  if (!value || *value >= 0x1p63) return std::nullopt;
  return static_cast<std::uint64_t>(*value);
}

void read_corrections(hid_t file, const std::string& channel, DetectorInfo& info) {
  if (const std::optional<Image> mask = image_at(file, channel, "pixel_mask")) {
    info.shape = mask->shape;
    for (const float value : mask->values) info.mask.push_back(value != 0 ? 1 : 0);
  }
  info.flat_applied = positive_at(file, in_detector("flatfield_correction_applied")) ||
                      positive_at(file, in_detector("flatfield_applied"));
  if (!info.flat_applied) {
    std::optional<Image> flat = image_at(file, channel, "flatfield");
    if (flat && flat->shape == info.shape.value_or(flat->shape)) {
      info.shape = flat->shape;
      info.flat = std::move(flat->values);
    }
  }
  info.saturation = count_of(positive_at(file, in_detector("saturation_value")));
  if (!info.saturation) {
    info.saturation =
        count_of(positive_at(file, in_detector("detectorSpecific/countrate_correction_count_cutoff")));
  }
}

}  // namespace

std::optional<DetectorInfo> read_detector(hid_t file, const std::string& channel) {
  if (names_in(file, std::string(detector_group)).empty()) return std::nullopt;
  DetectorInfo info;
  for (std::string& text : texts_at(file, in_detector("description"))) info.description = std::move(text);
  info.pixel_x = length_at(file, in_detector("x_pixel_size"));
  info.pixel_y = length_at(file, in_detector("y_pixel_size"));
  info.beam_x = number_at(file, in_detector("beam_center_x"));
  info.beam_y = number_at(file, in_detector("beam_center_y"));
  info.distance = length_at(file, in_detector("detector_distance"));
  if (!info.distance) info.distance = length_at(file, in_detector("distance"));
  info.wavelength = length_at(file, "/entry/instrument/beam/incident_wavelength", "angstrom");
  info.frame_time = positive_at(file, in_detector("frame_time"));
  read_corrections(file, channel, info);
  return info;
}

std::optional<std::uint64_t> announced_images(hid_t file) {
  const std::optional<double> images = positive_at(file, in_detector("detectorSpecific/nimages"));
  if (!images) return std::nullopt;
  return count_of(*images * positive_at(file, in_detector("detectorSpecific/ntrigger")).value_or(1));
}

}  // namespace scatterd::h5in
