#pragma once

#include "daemon/stages/integrate/integrator.hpp"
#include "daemon/stages/stage.hpp"

namespace scatterd {

/// Declares an integration's arrays as columns, in the order in which the kernels write them.
ColumnGroup pattern_columns(const PatternAxes& axes, PatternArrays arrays = all_pattern_arrays);

/// Corrects and integrates dense frames into patterns.
class IntegrateStage final : public Stage {
 public:
  /// `peaks` names the integration, if any, that gives the background for the events.
  IntegrateStage(std::vector<Integration> integrations, const std::vector<PatternAxes>& axes,
                 std::optional<PeaksConfig> peaks, const Tuning& tuning);

  std::vector<ColumnGroup> columns(Dtype /*sent*/) const override { return groups_; }
  void enqueue(DeviceBatch& batch) const override;
  void reserve(Workspace& workspace, std::size_t frames) const override;
  StageMemory memory(std::size_t frames) const override;

  const std::vector<Integration>& integrations() const { return integrations_; }

 private:
  std::vector<Integration> integrations_;
  std::vector<ColumnGroup> groups_;
  std::optional<PeaksConfig> peaks_;
  Tuning tuning_;
};

}  // namespace scatterd
