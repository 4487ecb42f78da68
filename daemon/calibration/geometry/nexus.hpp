#pragma once

#include "daemon/calibration/geometry/detector.hpp"

namespace scatterd {

/// Reads a detector that pyFAI saved; of several in one file, the last. Throws InputError naming the file.
Detector read_nexus_detector(const std::filesystem::path& path);

}  // namespace scatterd
