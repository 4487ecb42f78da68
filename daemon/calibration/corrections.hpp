// The per-pixel corrections of a calibration, which are the same for every frame.
#pragma once

#include "daemon/calibration/calibration.hpp"

namespace scatterd {

/// Whether an image of this role leaves pixels out: "mask", "mask:2" and so on, or "detector_mask".
bool is_mask(std::string_view role);

/// 1 for each pixel that a mask or the detector's gaps leave out.
std::vector<std::uint8_t> combined_mask(const Calibration& calibration, Shape shape);

/// What each pixel's signal is divided by: flats, absorption, solid angle and polarization. The result is 0,
/// which leaves the pixel out of patterns, where that product or the dark is not finite, the variance is
/// negative or NaN, or the flat is a dummy.
std::vector<float> normalization_of(const Calibration& calibration, Shape shape);

}  // namespace scatterd
