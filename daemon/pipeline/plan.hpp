#pragma once

#include "daemon/stages/route.hpp"

namespace scatterd {

/// The route of a config with its programs, for one device.
struct CompiledRoute {
  /// Throws InputError for a mistake in a user's kernel.
  CompiledRoute(const Config& config, const Device& device);

  Route route;
  std::vector<std::shared_ptr<const void>> programs;  ///< What each stage of the route has compiled.
};

/// All that a device needs to reduce frames of one shape with one calibration. It never changes, and all
/// batch workers share it.
struct Plan {
  std::vector<std::unique_ptr<const Stage>> stages;
  std::shared_ptr<const ReductionInfo> description;
  PixelBuffers pixels;
  bool keeps_frames = false;              ///< An accumulator needs the dense frames after the ledger.
  PlanParts parts;                        ///< The next plan takes over those that have not changed.
  std::unique_ptr<const Stage> shortcut;  ///< Null if the route has none.
  /// The stages that queue work for a batch, without and with the shortcut.
  std::vector<const Stage*> dense_steps, shortcut_steps;

  /// The most frames in a batch on each route.
  struct BatchFrames {
    std::size_t dense, shortcut;
  };
  std::map<Dtype, BatchFrames> batch_frames;  ///< By the type in which the frames are sent.

  const std::vector<ColumnGroup>& columns(Dtype sent) const { return description->columns.at(sent); }
};

/// Throws InputError if such frames cannot be reduced.
Plan make_plan(const CompiledRoute& compiled, PlanInputs inputs);

}  // namespace scatterd
