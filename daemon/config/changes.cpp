#include "daemon/config/changes.hpp"

#include <algorithm>

#include "proto/json.hpp"

namespace scatterd {

std::vector<std::string> changes_needing_restart(const Config& before, const Config& after) {
  std::vector<std::string> changed;
  const auto compare = [&](const char* key, auto Config::*field) {
    if (before.*field != after.*field) changed.emplace_back(key);
  };
  compare("name", &Config::name);
  if (before.devices == after.devices) compare("device", &Config::device);
  compare("devices", &Config::devices);
  compare("inputs", &Config::inputs);
  compare("late_values", &Config::late_values);
  compare("batch", &Config::batch);
  compare("limits", &Config::limits);
  compare("publish", &Config::publish);
  compare("push", &Config::push);
  compare("overload", &Config::overload);
  if (before.write.has_value() != after.write.has_value()) changed.emplace_back("write");
  compare("stats", &Config::stats);
  compare("access", &Config::access);
  compare("shard", &Config::shard);
  const auto is_same_join = [](const JoinedConfig& one, const JoinedConfig& other) {
    return one.integration.name == other.integration.name && one.detectors == other.detectors;
  };
  if (!std::ranges::equal(before.detectors, after.detectors, {}, &Config::detector, &Config::detector))
    changed.emplace_back("the list of detectors");
  if (!std::ranges::equal(before.joined, after.joined, is_same_join))
    changed.emplace_back("the joined patterns' names or detectors");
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
