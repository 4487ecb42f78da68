#pragma once

#include "daemon/config/config.hpp"

namespace scatterd {

/// What the schema cannot say: how keys bear on each other, and which names are free. Throws InputError.
void check_rules(const Config& config);

}  // namespace scatterd
