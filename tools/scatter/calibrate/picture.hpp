#pragma once

#include "tools/scatter/calibrate/solution.hpp"

namespace scatterd::calibrate {

/// Gives a PNG file of the frame, with the calibrant's rings as dashes and the beam centre as a cross.
std::vector<std::uint8_t> draw_rings(const Exposure& exposure, const Calibrant& calibrant,
                                     const Solution& solution);

}  // namespace scatterd::calibrate
