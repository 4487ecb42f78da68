// The JSON file that pyFAI-integrate saves, versions 1 to 5, in scatterd's terms.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

namespace scatterd {

struct PyfaiJob {
  std::string poni_text;  ///< The files that it names have absolute paths, as have those in `corrections`.
  nlohmann::ordered_json corrections = nlohmann::ordered_json::object();
  nlohmann::ordered_json integration = nlohmann::ordered_json::object();  ///< Without its name.
};

/// Files are looked for from `folder`. Throws InputError, naming any option that scatterd cannot honour.
PyfaiJob parse_pyfai_job(std::string_view text, const std::filesystem::path& folder);

}  // namespace scatterd
