// Comparing configs, by the JSON text that Config::json and result files hold.
#pragma once

#include <string>
#include <vector>

namespace scatterd {

/// The keys that differ and that only a new start can take up: those of sockets, devices and memory.
std::vector<std::string> changes_needing_restart(const std::string& before, const std::string& after);

/// The keys that bear on results, in one spelling; not those that say where and how fast a daemon runs, nor
/// the names of the geometry and the correction images, whose content is what counts.
std::string result_settings(const std::string& json);

/// One key's value, in one spelling.
std::string section_of(const std::string& json, const char* key);

}  // namespace scatterd
