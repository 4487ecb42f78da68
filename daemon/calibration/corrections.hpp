// What a calibration does to each pixel, whatever the frame.
#pragma once

#include "daemon/calibration/calibration.hpp"

namespace scatterd {

/// 1 for each pixel that a mask or the detector's gaps leave out.
std::vector<std::uint8_t> combined_mask(const Calibration& calibration, Shape shape);

/// What each pixel's signal is divided by: flats, absorption, solid angle and polarization. It is 0, and the
/// pixel is left out of patterns, where that product or the dark or variance is not a number or the flat is a
/// dummy.
std::vector<float> normalization_of(const Calibration& calibration, Shape shape);

}  // namespace scatterd
