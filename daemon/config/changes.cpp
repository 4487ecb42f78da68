#include "daemon/config/changes.hpp"

#include "proto/json.hpp"

namespace scatterd {

std::vector<std::string> changes_needing_restart(const std::string& before, const std::string& after) {
  const Json old = parse_json(before, "a config"), fresh = parse_json(after, "a config");
  std::vector<std::string> changed;
  for (std::string key : {"name", "device", "devices", "inputs", "values", "late_values", "batch", "limits",
                          "publish", "push", "overload", "write/directory", "stats", "access", "shard"}) {
    const Json::json_pointer place("/" + key);
    if (old.value(place, Json()) == fresh.value(place, Json())) continue;
    std::ranges::replace(key, '/', '.');
    changed.push_back(key);
  }
  return changed;
}

std::string result_settings(const std::string& json) {
  Json config = parse_json_object(bytes_of(json), "a config");
  for (const char* key : {"$schema", "name", "device", "devices", "inputs", "batch", "series", "limits",
                          "publish", "push", "overload", "write", "stats", "access", "shard", "geometry"}) {
    config.erase(key);
  }
  Json& corrections = config.emplace("corrections", Json::object()).first.value();
  for (const char* key : {"mask", "dark", "flat", "absorption", "variance"}) corrections.erase(key);
  return dumped(config);
}

std::string section_of(const std::string& json, const char* key) {
  return dumped(parse_json_object(bytes_of(json), "a config").value(key, Json()));
}

}  // namespace scatterd
