// Measures each curve in the windows of its integration: the area, centroid, width and height.
#include <algorithm>

#include "daemon/stages/route.hpp"
#include "daemon/stages/windows/window_weights.hpp"

namespace scatterd {
namespace {

constexpr std::array suffixes{"", "_centroid", "_width", "_height"};
constexpr cl_uint nowhere = CL_UINT_MAX;

/// Window of kernels/windows/windows.cl.
struct WindowPlan {
  cl_uint first, last, subtracts_baseline;
  std::array<cl_uint, suffixes.size()> places;  ///< They count from the integration's first value.
};

/// A config may have given the name of a window's further value to something else, which then keeps it.
bool is_taken(const Config& config, const std::string& name) {
  const auto has_window = [&](const IntegrationConfig& one) {
    return std::ranges::count(one.windows, name, &WindowConfig::name) > 0;
  };
  return std::ranges::count(config.values, name) +
                 std::ranges::count(config.scalars, name, &ScalarConfig::name) >
             0 ||
         std::ranges::any_of(config.integrations, has_window);
}

std::vector<Column> values(const Config& config, const IntegrationConfig& integration) {
  std::vector<Column> all;
  for (const WindowConfig& window : integration.windows) {
    const std::string units = label_of(integration.binning.unit).units;
    for (std::size_t i = 0; i < suffixes.size(); ++i) {
      const std::string name = window.name + suffixes.at(i);
      if (i == 0 || !is_taken(config, name)) all.push_back(value_column(name, i == 1 || i == 2 ? units : ""));
    }
  }
  return all;
}

class WindowsStage final : public Stage {
 public:
  WindowsStage(const Device& device, const PatternAxes& axes, const std::vector<WindowPlan>& plans,
               const WindowWeights& weighed)
      : config_(axes.config),
        program_(build_for_curves(device, kernel_files({"windows/windows"}))),
        radial_(device, axes.radial),
        plans_(device, plans),
        overlaps_(device, weighed.overlaps) {}

  void analyse(const CurveBatch& batch) const override {
    const auto [values, sums, layout] = batch.curves(config_);
    const ColumnPlace numbers = batch.place(values_group, config_.windows[0].name);
    batch.queue().run_from(
        program_, "measure_windows",
        {divide_up(batch.count, batch.queue().device().tuning().map_lanes), config_.windows.size()}, values,
        sums, layout, batch.count, radial_, plans_, overlaps_, numbers.buffer, numbers.first<double>(),
        numbers.step<double>());
  }

 private:
  IntegrationConfig config_;
  cl::Program program_;
  Buffer radial_, plans_, overlaps_;
};

StageMaker analyse(const CurveInputs& inputs) {
  const std::vector<WindowConfig>& windows = inputs.integration().windows;
  if (windows.empty()) return nullptr;
  const WindowWeights weighed = weigh_windows(windows, inputs.axes.radial);
  std::vector<WindowPlan> plans;
  cl_uint place = 0;
  for (const WindowConfig& window : windows) {
    const auto [first, last] = weighed.ranges[plans.size()];
    WindowPlan& plan = plans.emplace_back(WindowPlan{first, last, window.subtract_baseline ? 1U : 0U});
    for (std::size_t i = 0; i < suffixes.size(); ++i)
      plan.places.at(i) =
          i == 0 || !is_taken(inputs.config, window.name + suffixes.at(i)) ? place++ : nowhere;
  }
  return [axes = inputs.axes, plans, weighed](const Device& device) {
    return std::make_unique<WindowsStage>(device, axes, plans, weighed);
  };
}

bool is_wanted(const Config& config) {
  return std::ranges::any_of(config.integrations,
                             [](const IntegrationConfig& one) { return !one.windows.empty(); });
}

}  // namespace

constinit const StageType windows_stage{
    .name = "windows", .is_wanted = is_wanted, .needs = curves, .curve_values = values, .analyse = analyse};

}  // namespace scatterd
