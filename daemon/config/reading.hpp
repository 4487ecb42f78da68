#pragma once

#include <map>

#include "daemon/config/document.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// The JSON Schema of each stage that has its settings under the key `stages`, by the stage's name.
using StageSchemas = std::map<std::string, std::string_view>;

/// Gives the config's schema, with the stages' own in it and with no references left.
Document config_schema(const StageSchemas& stages = {});

/// Does all of `parse_config` that needs no stage's code: it checks the text against the schema and the
/// rules, and fills in a Config. Throws InputError.
Config read_settings(std::string_view text, const std::filesystem::path& folder,
                     const StageSchemas& stages = {});

}  // namespace scatterd
