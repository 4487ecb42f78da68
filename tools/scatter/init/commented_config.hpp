#pragma once

#include <nlohmann/json.hpp>

namespace scatterd {

/// Gives the text of a config in which the schema's description stands above each key, as a comment.
std::string commented_config(const nlohmann::ordered_json& config);

}  // namespace scatterd
