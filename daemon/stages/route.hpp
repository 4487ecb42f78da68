#pragma once

#include <span>

#include "daemon/stages/stage.hpp"

namespace scatterd {

#define STAGE(name) extern const StageType name##_stage;
#include "daemon/stages/stage_table.def"
#undef STAGE

/// Gives the stages of stage_table.def.
std::span<const StageType* const> all_stages();

/// The stages that a config needs, in the order in which they run.
struct Route {
  /// Takes the stages that the config asks for, and those that give what these need. Throws InputError if a
  /// need can only be met by a stage that the config has to ask for.
  explicit Route(const Config& config, std::span<const StageType* const> table = all_stages());

  std::vector<const StageType*> stages;
  const StageType* shortcut = nullptr;  ///< It can replace the stages that give or need dense frames.
  std::vector<Column> values;           ///< The values that the stages compute.

  bool has_accumulators() const;
  /// Says whether an accumulator needs the dense frames, which must then stay on the device for it.
  bool keeps_frames() const;
};

/// Gives the config with the files that its stages name read into it. Throws InputError.
Config with_files_loaded(Config config);

}  // namespace scatterd
