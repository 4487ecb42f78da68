// Measures the area under each curve in the windows of its integration.
#include <algorithm>

#include "daemon/stages/route.hpp"
#include "daemon/stages/windows/window_weights.hpp"

namespace scatterd {
namespace {

class WindowsStage final : public Stage {
 public:
  explicit WindowsStage(const PlanInputs& inputs) {
    for (const PatternAxes& axes : inputs.description.patterns) {
      const std::vector<WindowConfig>& windows = axes.config.windows;
      if (windows.empty()) continue;
      const WindowWeights weighed = weigh_windows(windows, axes.radial);
      curves_.push_back({axes.config, to_u32(axes.bins()), Buffer(inputs.device, weighed.ranges),
                         Buffer(inputs.device, weighed.weights)});
    }
  }

  void enqueue(DeviceBatch& batch) const override {
    const std::size_t groups = divide_up(batch.count(), batch.queue().device().tuning().map_lanes);
    for (const auto& [config, bins, ranges, weights] : curves_) {
      const ColumnPlace curve = batch.place(config.name, "intensity"),
                        areas = batch.place(values_group, config.windows[0].name);
      batch.queue().run("window_areas", {groups, config.windows.size()}, curve.buffer,
                        cl_ulong{curve.first<float>()}, batch.count(), to_u32(arrays_of(config)), bins,
                        ranges, weights, areas.buffer, areas.first<double>(), areas.step<double>());
    }
  }

 private:
  struct CurveWindows {
    IntegrationConfig config;
    std::uint32_t bins;
    Buffer ranges, weights;
  };

  std::vector<CurveWindows> curves_;
};

std::vector<Column> values(const Config& config) {
  std::vector<Column> areas;
  for (const IntegrationConfig& integration : config.integrations) {
    for (const WindowConfig& window : integration.windows) areas.push_back(value_column(window.name, "", -1));
  }
  return areas;
}

}  // namespace

constinit const StageType windows_stage{
    .name = "windows",
    .is_wanted = [](const Config& config) { return !values(config).empty(); },
    .needs = curves,
    .values = values,
    .make = [](PlanInputs& inputs, const std::shared_ptr<const void>&) -> std::unique_ptr<const Stage> {
      return std::make_unique<WindowsStage>(inputs);
    }};

}  // namespace scatterd
