#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Checks what the schema cannot express: which keys go together, and which names are free. Throws
/// InputError.
void check_rules(const Config& config);

/// Throws InputError for a config that asks for no result, or whose inputs cannot bring the geometry it
/// needs.
void check_is_useful(const Config& config);

/// Throws InputError if the config asks for something that needs all the frames in one process. `among` says
/// for the message what the frames are split among, such as "shards".
void check_can_be_split(const Config& config, std::string_view among);

/// Says why a value of this name cannot be kept beside those of the config, or is empty if it can.
std::string why_no_further_value(const Config& config, const std::string& name);

}  // namespace scatterd
