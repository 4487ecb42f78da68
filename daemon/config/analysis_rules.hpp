#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Throws InputError, naming the key, if an integration's background, fits, phases or test of frames make no
/// sense. `place` is its path in the config.
void check_analysis_rules(const Config& config, const IntegrationConfig& integration,
                          const std::string& place);

}  // namespace scatterd
