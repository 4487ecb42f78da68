// The geometry that a detector announces at the start of a series.
#include <cmath>

#include "daemon/calibration/geometry/geometry.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

std::string poni_text_of(const DetectorInfo& info) {
  if (info.two_theta)
    throw InputError("its arm is at a two_theta of {}, about an axis that it does not give", *info.two_theta);
  std::string lacking;
  const auto need = [&](std::optional<double> value, std::string_view what, bool positive) {
    if (value && std::isfinite(*value) && (!positive || *value > 0)) return *value;
    lacking += fmt::format("{}{}", lacking.empty() ? "" : ", ", what);
    return 0.0;
  };
  const double height = need(info.pixel_y, "pixel height", true);
  const double width = need(info.pixel_x, "pixel width", true);
  const double beam_y = need(info.beam_y, "beam centre y", false);
  const double beam_x = need(info.beam_x, "beam centre x", false);
  const double distance = need(info.distance, "detector distance", true);
  if (!lacking.empty()) throw InputError("it gives no {}", lacking);

  const std::string shape =
      info.shape ? fmt::format("[{}, {}]", info.shape->rows, info.shape->columns) : "null";
  std::string text = fmt::format(
      "# From the detector's start message\nponi_version: 2\nDetector: Detector\n"
      "Detector_config: {{\"pixel1\": {}, \"pixel2\": {}, \"max_shape\": {}}}\n"
      "Distance: {}\nPoni1: {}\nPoni2: {}\nRot1: 0\nRot2: 0\nRot3: 0\n",
      height, width, shape, distance, beam_y * height, beam_x * width);
  if (info.wavelength && *info.wavelength > 0) text += fmt::format("Wavelength: {}\n", *info.wavelength);
  return text;
}

}  // namespace

Geometry geometry_of(const DetectorInfo& info) {
  try {
    Geometry geometry = parse_poni(poni_text_of(info), {});
    geometry.is_announced = true;
    return geometry;
  } catch (const InputError& error) {
    throw InputError(
        "the detector's start message holds no usable geometry ({}); set it on the detector, or "
        "name a PONI file as the config's geometry",
        error.what());
  }
}

}  // namespace scatterd
