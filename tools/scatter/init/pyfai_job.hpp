// The JSON file that pyFAI-integrate saves, versions 1 to 5, in scatterd's terms.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

namespace scatterd {

struct PyfaiJob {
  std::string poni_text;  ///< Paths in this and in `corrections` are absolute. A dark or flat may be a list.
  nlohmann::ordered_json corrections = nlohmann::ordered_json::object();
  nlohmann::ordered_json integration = nlohmann::ordered_json::object();  ///< Has no "name" key.
  std::string monitor_name;  ///< The key of the frames' headers that has the monitor, or empty.
};

/// Files are looked for from `folder`. Throws InputError, naming any option that scatterd cannot honour.
PyfaiJob parse_pyfai_job(std::string_view text, const std::filesystem::path& folder);

}  // namespace scatterd
