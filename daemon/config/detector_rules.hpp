// The rules of a config for several detectors. All throw InputError.
#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Checks that the names of the detectors and joined patterns can be part of topics, routes and paths, and
/// that each joined pattern names detectors.
void check_names(std::span<const std::string> detectors, std::span<const JoinedConfig> joined);

/// Checks that the detectors' sums for this pattern can be added.
void check_joined(const Config& config, const JoinedConfig& joined);

/// Checks the inputs at the top, and those that several detectors have.
void check_shared_inputs(const Config& config);

}  // namespace scatterd
