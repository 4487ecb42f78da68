#include "daemon/stages/route.hpp"

#include <algorithm>
#include <array>

#include "scatterd/errors.hpp"

namespace scatterd {

std::span<const StageType* const> all_stages() {
  static constexpr std::array table{
#define STAGE(name) &name##_stage,
#include "daemon/stages/stage_table.def"
#undef STAGE
  };
  return table;
}

// The table is walked from its end, so each stage knows what those after it need.
Route::Route(const Config& config, std::span<const StageType* const> table) {
  unsigned needed = no_data;
  for (std::size_t i = table.size(); i-- > 0;) {
    const StageType* type = table[i];
    const bool taken = type->is_wanted != nullptr       ? type->is_wanted(config)
                       : !type->settings_schema.empty() ? config.stages.contains(type->name)
                                                        : (type->gives & needed) != 0;
    if (!taken || type->is_shortcut) continue;
    needed = (needed & ~type->gives) | type->needs;
    stages.insert(stages.begin(), type);
  }
  if (needed != no_data) {
    const StageType* first = *std::ranges::find_if(stages, [&](auto* type) { return type->needs & needed; });
    throw InputError("the stage {} needs {} in the config", first->name,
                     (first->needs & needed & curves) != 0 ? "an integration" : "\"events\"");
  }
  for (const StageType* type : table) {
    const auto can_do_without = [&](const StageType* other) {
      return (other->needs & dense_frames) == 0 ||
             (other->gives != no_data && (other->gives & ~type->gives) == 0);
    };
    if (type->is_shortcut && !stages.empty() && std::ranges::all_of(stages, can_do_without)) shortcut = type;
  }
  for (const StageType* type : stages) {
    if (type->values != nullptr) std::ranges::move(type->values(config), std::back_inserter(values));
    for (std::size_t i = 0; type->curve_values != nullptr && i < config.integrations.size(); ++i)
      std::ranges::move(type->curve_values(config, config.integrations[i]), std::back_inserter(values));
  }
}

Config with_files_loaded(Config config) {
  for (const StageType* type : Route(config).stages) {
    if (type->load != nullptr) type->load(config);
  }
  return config;
}

bool Route::has_accumulators() const {
  return std::ranges::any_of(stages, [](const StageType* type) { return type->accumulate != nullptr; });
}

bool Route::keeps_frames() const {
  return std::ranges::any_of(stages, &StageType::accumulates_on_device);
}

}  // namespace scatterd
