#include "daemon/formats/hdf5/detector.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "daemon/base/bytes.hpp"
#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/dataset.hpp"
#include "proto/codecs/codecs.hpp"
#include "proto/detector_rules.hpp"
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

std::string unit_at(hid_t file, const std::string& path, std::string_view usual) {
  const std::vector<std::string> stated = texts_at(file, path, "units");
  return lowercase(stated.empty() || trimmed(stated[0]).empty() ? usual : trimmed(stated[0]));
}

/// Gives the metres in the unit of a length, or warns and gives nothing if that is unknown.
std::optional<double> metres_in(const std::string& unit, const std::string& path) {
  constexpr std::array<std::pair<std::string_view, double>, 13> units{{{"m", 1},
                                                                       {"meter", 1},
                                                                       {"metre", 1},
                                                                       {"cm", 1e-2},
                                                                       {"mm", 1e-3},
                                                                       {"um", 1e-6},
                                                                       {"µm", 1e-6},
                                                                       {"micron", 1e-6},
                                                                       {"micrometer", 1e-6},
                                                                       {"nm", 1e-9},
                                                                       {"angstrom", 1e-10},
                                                                       {"a", 1e-10},
                                                                       {"Å", 1e-10}}};
  for (const auto& [name, metres] : units) {
    if (unit == name || (name.size() > 3 && unit == std::string(name) + "s")) return metres;
  }
  log_warning("{} is not used, since its unit {} is unknown", path, quoted_text(unit));
  return std::nullopt;
}

std::optional<double> length_at(hid_t file, const std::string& path, std::string_view usual_unit = "m") {
  const std::optional<double> value = positive_at(file, path);
  const std::optional<double> metres =
      value ? metres_in(unit_at(file, path, usual_unit), path) : std::nullopt;
  return value && metres ? std::optional(*value * *metres) : std::nullopt;
}

/// NeXus allows a beam centre in pixels or as a length.
std::optional<double> pixels_at(hid_t file, const std::string& path, std::optional<double> pixel_size) {
  const std::optional<double> value = number_at(file, path);
  const std::string unit = unit_at(file, path, "pixel");
  if (!value || unit.starts_with("pix") || unit == "px") return value;
  const std::optional<double> metres = metres_in(unit, path);
  return metres && pixel_size ? std::optional(*value * *metres / *pixel_size) : std::nullopt;
}

/// Gives the path of the channel's or the detector's array of this name, if there is one.
std::optional<std::string> array_named(hid_t file, const std::string& channel, const std::string& name) {
  for (const std::string& group : {channel + "_channel/", std::string("detectorSpecific/"), std::string()}) {
    std::string path = in_detector(group + name);
    if (has_dataset(file, path)) {
      if (sizes_of(open_dataset(file, path)).size() >= 2) return path;
      log_warning("{} is not used, since it is no image", path);
    } else if (H5Lexists(file, path.c_str(), H5P_DEFAULT) > 0) {
      log_warning("{} is not used, since it leads to no dataset that can be opened", path);
    }
  }
  return std::nullopt;
}

/// Calls `take` with each image of a dataset that was written, and gives their number.
std::uint64_t for_each_image(hid_t file, const std::string& path,
                             const std::function<void(const StoredImage&)>& take) {
  try {
    const std::unique_ptr<Dataset> images = open_images(file, path);
    for (std::uint64_t index = 0; index < images->size(); ++index) {
      if (const std::optional<StoredImage> stored = images->image(index)) take(*stored);
    }
    return images->size();
  } catch (const std::runtime_error& error) {
    throw InputError("{}: {}", path, error.what());
  }
}

void add_to_mask(const StoredImage& stored, DetectorInfo& info) {
  if (info.shape.value_or(stored.shape) != stored.shape)
    throw InputError("it has another shape than the other masks");
  info.shape = stored.shape;
  info.mask.resize(stored.shape.pixels());
  const StoredFrame frame = frame_of(stored);
  const std::vector<std::uint8_t> flags = decode_frame(frame.format, frame.data.loaded().bytes());
  with_type(frame.format.dtype, [&]<class T>(T) {
    for (std::size_t i = 0; i < info.mask.size(); ++i)
      info.mask[i] |= rejects_pixel(load<T>(&flags[i * sizeof(T)]));
  });
}

/// NXmx has the masks pixel_mask, pixel_mask_2 and so on, each for all frames or with an image for each.
void read_masks(hid_t file, const std::string& channel, DetectorInfo& info) {
  std::vector<std::string> names{"pixel_mask"};
  for (const std::string& name : names_in(file, std::string(detector_group))) {
    if (name.starts_with("pixel_mask_") && is_digit(name.back())) names.push_back(name);
  }
  for (const std::string& name : names) {
    const std::optional<std::string> path = array_named(file, channel, name);
    if (path &&
        for_each_image(file, *path, [&](const StoredImage& stored) { add_to_mask(stored, info); }) > 1)
      log_warning("{} has a mask for each frame; a pixel that any of them rejects is left out of all frames",
                  *path);
  }
}

void read_flat(hid_t file, const std::string& channel, DetectorInfo& info) {
  const std::optional<std::string> path = array_named(file, channel, "flatfield");
  if (!path) return;
  const std::unique_ptr<Dataset> images = open_images(file, *path);
  if (images->size() != 1 || images->shape() != info.shape.value_or(images->shape()))
    return log_warning("{} is not used, since it is not one image of the mask's shape", *path);
  for_each_image(file, *path, [&](const StoredImage& stored) {
    info.shape = stored.shape;
    info.flat = image_of(stored).values;
  });
}

/// Gives the angle of a detector on an arm, in its file's unit.
std::optional<double> arm_angle(hid_t file) {
  for (const char* name : {"goniometer/two_theta", "goniometer/two_theta_start", "transformations/two_theta",
                           "two_theta", "polar_angle"}) {
    const std::string path = in_detector(name);
    if (!has_dataset(file, path)) continue;
    const h5::Handle dataset = open_dataset(file, path);
    const Sizes sizes = sizes_of(dataset);
    if (sizes.size() > 1 || (!sizes.empty() && sizes[0] > 1 << 24)) continue;
    std::vector<double> angles(sizes.empty() ? 1 : sizes[0]);
    if (H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, angles.data()) < 0) continue;
    const auto turned =
        std::ranges::find_if(angles, [](double angle) { return std::abs(angle) > least_arm_angle; });
    if (turned != angles.end()) return *turned;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> count_of(std::optional<double> value) {
  if (!value || *value >= 0x1p63) return std::nullopt;
  return static_cast<std::uint64_t>(*value);
}

void read_corrections(hid_t file, const std::string& channel, DetectorInfo& info) {
  read_masks(file, channel, info);
  info.flat_applied = positive_at(file, in_detector("flatfield_correction_applied")) ||
                      positive_at(file, in_detector("flatfield_applied"));
  if (!info.flat_applied) read_flat(file, channel, info);
  info.underload = number_at(file, in_detector("underload_value"));
  info.error_value = number_at(file, in_detector("error_value"));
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
  info.beam_x = pixels_at(file, in_detector("beam_center_x"), info.pixel_x);
  info.beam_y = pixels_at(file, in_detector("beam_center_y"), info.pixel_y);
  info.two_theta = arm_angle(file);
  info.distance = length_at(file, in_detector("detector_distance"));
  if (!info.distance) info.distance = length_at(file, in_detector("distance"));
  info.wavelength = length_at(file, "/entry/instrument/beam/incident_wavelength", "angstrom");
  info.frame_time = positive_at(file, in_detector("frame_time"));
  info.count_time = positive_at(file, in_detector("count_time"));
  read_corrections(file, channel, info);
  return info;
}

std::optional<std::uint64_t> announced_images(hid_t file) {
  const std::optional<double> images = positive_at(file, in_detector("detectorSpecific/nimages"));
  if (!images) return std::nullopt;
  return count_of(*images * positive_at(file, in_detector("detectorSpecific/ntrigger")).value_or(1));
}

}  // namespace scatterd::h5in
