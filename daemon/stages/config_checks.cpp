// The functions of scatterd/config.hpp that depend on which stages there are.
#include <set>

#include "daemon/base/files.hpp"
#include "daemon/config/document.hpp"
#include "daemon/config/reading.hpp"
#include "daemon/config/rules.hpp"
#include "daemon/stages/route.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

StageSchemas stage_schemas() {
  StageSchemas schemas;
  for (const StageType* type : all_stages()) {
    if (!type->settings_schema.empty()) schemas[type->name] = type->settings_schema;
  }
  return schemas;
}

void check_stages(const Config& config) {
  const StageSchemas schemas = stage_schemas();
  for (const auto& [name, settings] : config.stages) {
    if (!schemas.contains(name)) throw InputError("stages has {}, which is no stage", quoted_text(name));
    conform(parse_document(settings), Document::parse(schemas.at(name)));
  }
  std::set<std::string> taken{"time", "monitor"};
  for (const std::string& name : config.value_names()) {
    if (!taken.insert(name).second)
      throw InputError("a stage computes the value {}, so no other value can have that name",
                       quoted_text(name));
  }
}

}  // namespace

std::vector<std::string> Config::value_names() const {
  std::vector<std::string> names = values;
  for (const Column& column : Route(*this).values) names.push_back(column.name);
  return names;
}

void validate(const Config& config) {
  check_rules(config);
  check_stages(config);
}

Config parse_config(std::string_view text, const std::filesystem::path& folder) {
  Config config = read_settings(text, folder, stage_schemas());
  check_stages(config);
  return config;
}

Config read_config(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  try {
    return parse_config(text, path.parent_path());
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

}  // namespace scatterd
