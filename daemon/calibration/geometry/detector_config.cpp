// Makes a Detector from pyFAI's name and JSON settings for it.
#include <algorithm>
#include <cmath>

#include "daemon/base/files.hpp"
#include "daemon/calibration/geometry/detector.hpp"
#include "daemon/calibration/geometry/named_file.hpp"
#include "daemon/calibration/geometry/nexus.hpp"
#include "daemon/calibration/geometry/settings.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using Path = std::filesystem::path;
using Pair = std::array<std::uint32_t, 2>;

/// Pixel sizes in a PONI file are after binning, so they tell the binning and, for a scanner, the mode.
Detector named_detector(std::vector<Model> models, std::array<double, 2> pixel) {
  const auto misfit = [&](const Model& m) { return std::abs(m.family.pixel_um[0] * 1e-6 - pixel[0]); };
  const Model model = pixel[0] == 0 ? models.front() : *std::ranges::min_element(models, {}, misfit);
  Detector detector;
  detector.name = model.name();
  detector.unbinned_shape = model.shape;
  detector.family = model.family;
  detector.models = std::move(models);
  for (const std::size_t axis : {0, 1}) {
    const double unbinned = model.family.pixel_um[axis] / 1e6;
    detector.pixel[axis] = pixel[axis] != 0 ? pixel[axis] : unbinned * model.binning;
    const double factor = std::round(detector.pixel[axis] / unbinned);
    detector.binning[axis] = static_cast<std::uint32_t>(std::clamp(factor, 1.0, 1e6));
  }
  return detector;
}

Detector basic_detector(std::string_view name, Settings& settings, const Path& folder) {
  const std::array pixel{settings.number("pixel1").value_or(0), settings.number("pixel2").value_or(0)};
  const std::optional<Pair> shape = settings.pair("max_shape");
  Detector detector;
  detector.pixel = pixel;
  // As in pyFAI, a detector file's pixel size and shape override those in the settings.
  if (lowercase(name) == "nexusdetector") {
    return read_nexus_detector(named_file("detector file", settings.text("filename"), folder));
  }
  if (std::vector<Model> models = models_named(name); !models.empty()) {
    detector = named_detector(std::move(models), pixel);
  } else if (lowercase(name) != "detector") {
    if (const auto file = find_named_file(name, folder)) return read_nexus_detector(*file);
    throw InputError(
        "the detector {} is not supported by name, and is no file; save it from pyFAI as a NeXus "
        "detector file, or use \"Detector\" with pixel sizes and a mask",
        quoted_text(name));
  }
  if (shape && checked_shape((*shape)[0], (*shape)[1]) != detector.unbinned_shape) {
    detector.unbinned_shape = {(*shape)[0], (*shape)[1]};
    detector.models.clear();
  }
  return detector;
}

void add_spline(Detector& detector, const Path& path) {
  if (!detector.corners.empty() || !detector.mask.empty()) {
    throw InputError("a spline on top of a detector file's corners or mask is not supported");
  }
  const std::string text = read_text_file(path);
  try {
    const Spline& spline = detector.spline.emplace(parse_spline(text));
    detector.pixel = spline.pixel;
    detector.unbinned_shape = spline.shape;
  } catch (const InputError& error) {
    throw InputError("spline file {}: {}", quoted_text(path.string()), error.what());
  }
  detector.binning = {1, 1};
  detector.models.clear();
  detector.files.push_back(path);
}

void set_binning(Detector& detector, Pair binning) {
  if (!detector.corners.empty() && binning != Pair{1, 1}) {
    throw InputError("binning is not supported for a detector with pixel_corners");
  }
  for (const std::size_t axis : {0, 1})
    detector.pixel[axis] *= double(binning[axis]) / detector.binning[axis];
  detector.binning = binning;
}

void set_module_size(Detector& detector, Pair size) {
  if (detector.family.tiling[0].module == 0) {
    throw InputError("module_size is not supported for {}, which has no modules", detector.name);
  }
  for (const std::size_t axis : {0, 1}) detector.family.tiling[axis].module = size[axis];
}

Sensor read_sensor(const Json& object) {
  Settings settings(object, "sensor");
  Sensor sensor{settings.text("material"), settings.number("thickness")};
  settings.refuse_the_rest();
  if (sensor.thickness == 0) sensor.thickness.reset();
  return sensor;
}

void check_orientation(double orientation) {
  if (orientation < 1 || orientation > 4 || orientation != std::floor(orientation)) {
    throw InputError("orientation {} is not supported; it must be 1, 2, 3 or 4", orientation);
  }
}

void check_length(std::string_view what, double metres) {
  constexpr double largest = 0.1;
  if (!(metres > 0 && metres < largest)) {
    throw InputError("{} is {}; it must be in metres, above 0 and below {}", what, metres, largest);
  }
}

void check(const Detector& detector) {
  check_orientation(detector.orientation);
  if (detector.corners.empty()) {
    if (detector.pixel[0] == 0 || detector.pixel[1] == 0) {
      throw InputError(
          "the detector lacks a pixel size (pixel1 and pixel2 in Detector_config, or PixelSize1 "
          "and PixelSize2 in version 1)");
    }
    for (const double size : detector.pixel) check_length("a pixel size", size);
  }
  if (detector.sensor && detector.sensor->thickness) {
    check_length("the sensor's thickness", *detector.sensor->thickness);
  }
  if (const auto shape = detector.shape(); shape && shape->pixels() == 0) {
    throw InputError("binned {} x {}, {} has no pixels", detector.binning[0], detector.binning[1],
                     detector.name);
  }
}

}  // namespace

Detector make_detector(std::string_view name, std::string_view config, const Path& folder) {
  Settings settings(parse_json(config, "Detector_config"), "Detector_config");
  Detector detector = basic_detector(name, settings, folder);
  if (const std::string spline = settings.text("splinefile");
      !spline.empty() && lowercase(spline) != "none") {
    add_spline(detector, named_file("spline file", spline, folder));
  }
  if (const auto binning = settings.pair("binning")) set_binning(detector, *binning);
  if (const auto size = settings.pair("module_size")) set_module_size(detector, *size);
  if (const double orientation = settings.number("orientation").value_or(0); orientation != 0) {
    check_orientation(orientation);
    detector.orientation = static_cast<int>(orientation);
  }
  if (const Json sensor = settings.take("sensor"); !sensor.is_null()) detector.sensor = read_sensor(sensor);
  settings.refuse_the_rest();
  check(detector);
  return detector;
}

}  // namespace scatterd
