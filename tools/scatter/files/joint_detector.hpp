#pragma once

#include <string>

#include "scatterd/messages.hpp"

namespace scatterd {

/// A series has one calibration, so this adds to `joint` what a further `file` of it says of its detector. A
/// pixel that any file masks is masked. Whatever else differs stays as the first file has it, with a warning.
void add_detector(std::optional<DetectorInfo>& joint, const DetectorInfo& further, const std::string& file);

}  // namespace scatterd
