// The part of a new config that depends on the experiment: a preset, and the options that refine it.
#pragma once

#include <nlohmann/json.hpp>

#include "scatterd/frame.hpp"
#include "tools/scatter/command.hpp"

namespace scatterd {

struct Experiment {
  std::string preset, unit, range, buffer, transmission, translation, rotation, cut;
  std::vector<std::string> phases, fits;
  std::optional<std::uint64_t> bins, sample_orientation;
  std::optional<double> polarization, frame_time, incidence;

  std::vector<Argument> arguments();

  /// Changes a config that has one integration. `shape` is that of the frames, if it is known. The paths in
  /// `phases` must be as the config is to name them. Throws InputError.
  void apply_to(nlohmann::ordered_json& config, std::optional<Shape> shape) const;
};

}  // namespace scatterd
