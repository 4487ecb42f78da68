// The frame of a calibrant, and what is known of its detector.
#pragma once

#include <optional>
#include <string>

#include "daemon/formats/image.hpp"
#include "tools/scatter/calibrate/conics.hpp"

namespace scatterd::calibrate {

struct ExposureOptions {
  std::string frame, detector, mask;
  bool flip_mask = false;
  std::optional<double> pixel, wavelength, energy;
  std::uint64_t orientation = 3;
};

struct Exposure {
  Image image;  ///< The mean of the file's frames. It is NaN in gaps, and for masked, marked and hot pixels.
  std::uint64_t frames = 0;
  double wavelength = 0;                       ///< In metres.
  std::string detector_name, detector_config;  ///< For a PONI file.
  double pitch = 0;                            ///< The pixel that positions are measured in, in metres.
  std::vector<float> y, x;                     ///< The position of each pixel, from the detector's origin.

  Vec position(std::size_t pixel) const { return {y[pixel], x[pixel]}; }
};

/// Takes from the file what the options do not give. Throws InputError.
Exposure read_exposure(const ExposureOptions& options);

/// Gives the highest of the eight values round a pixel that is not on the frame's edge, without those that
/// are NaN.
float highest_neighbour(const Image& image, std::size_t pixel);

}  // namespace scatterd::calibrate
