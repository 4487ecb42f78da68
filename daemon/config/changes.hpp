// Comparing configs, as they are in use or as the JSON text that result files hold.
#pragma once

#include <string>
#include <vector>

#include "scatterd/config.hpp"

namespace scatterd {

/// The changed keys that a reload cannot apply, such as those for sockets, devices and memory.
std::vector<std::string> changes_needing_restart(const Config& before, const Config& after);

/// The settings that affect results, as canonical JSON for comparison. It omits those that only say where and
/// how fast the daemon runs, and the paths of the geometry and correction images, since only their content
/// matters.
std::string result_settings(const std::string& json);

/// The value of one top-level key, as canonical JSON for comparison.
std::string section_of(const std::string& json, const char* key);

}  // namespace scatterd
