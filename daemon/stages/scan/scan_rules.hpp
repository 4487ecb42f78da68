#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Throws InputError, naming the key, if the config's scan or tomography does not go with the rest of it.
void check_scan_rules(const Config& config);

/// Throws InputError, saying what to lower, if the scan needs more than `limits.memory_mb`. `bins` are those
/// of the tomography's integration, or 0.
void check_scan_memory(const Config& config, std::size_t bins);

}  // namespace scatterd
