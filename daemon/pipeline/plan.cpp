#include "daemon/pipeline/plan.hpp"

#include <set>

#include "daemon/calibration/geometry/layout.hpp"
#include "daemon/pipeline/planned_reduction.hpp"
#include "daemon/stages/analysis.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// The values come last, so they are published after the patterns and events that they were computed with.
std::vector<ColumnGroup> columns_of(const Plan& plan, const Route& route, const Analysis* analysis,
                                    Dtype sent) {
  std::vector<ColumnGroup> groups;
  for (const auto& stage : plan.stages) std::ranges::move(stage->columns(sent), std::back_inserter(groups));
  if (analysis != nullptr) std::ranges::move(analysis->columns(), std::back_inserter(groups));
  if (!route.values.empty())
    groups.push_back({.name = std::string(values_group), .columns = route.values, .topic = Topic::values});
  std::set<std::string> names;
  for (const ColumnGroup& group : groups) {
    if (!names.insert(group.name).second)
      throw InputError("a stage has results named {}, so no integration can have that name",
                       quoted_text(group.name));
  }
  return groups;
}

double steradians_of(const PlanInputs& inputs) {
  const auto& geometry = inputs.calibration.geometry;
  const GeometricCorrections& corrections = inputs.calibration.geometric;
  if (!geometry || !corrections.solid_angle || corrections.absolute) return 1;
  return Layout(*geometry->detector, inputs.shape).pixel_area() / (geometry->distance * geometry->distance);
}

}  // namespace

CompiledRoute::CompiledRoute(const Config& config, const Device& device) : route(config) {
  for (const StageType* type : route.stages)
    programs.push_back(type->compile != nullptr ? type->compile(config, device) : nullptr);
}

Plan make_plan(const CompiledRoute& compiled, PlanInputs inputs) {
  const Route& route = compiled.route;
  Plan plan{.keeps_frames = route.keeps_frames()};
  for (std::size_t i = 0; i < route.stages.size(); ++i) {
    const StageType& type = *route.stages[i];
    if (type.make == nullptr) continue;
    const Stage* stage = plan.stages.emplace_back(type.make(inputs, compiled.programs[i])).get();
    plan.dense_steps.push_back(stage);
    if (((type.needs | type.gives) & dense_frames) == 0) plan.shortcut_steps.push_back(stage);
  }
  if (route.shortcut != nullptr) plan.shortcut = route.shortcut->make(inputs, nullptr);
  plan.shortcut_steps.insert(plan.shortcut_steps.begin(), plan.shortcut.get());
  ReductionInfo& description = inputs.description;
  description.analysis = make_analysis(inputs.config, description.patterns, description.wavelength,
                                       inputs.device, defers_analysis(inputs.config));
  for (const Dtype sent :
       {Dtype::uint8, Dtype::int8, Dtype::uint16, Dtype::int16, Dtype::uint32, Dtype::int32, Dtype::float32})
    description.columns[sent] = columns_of(plan, route, description.analysis.get(), sent);
  plan.description =
      std::make_shared<PlannedReduction>(PlannedReduction{std::move(description), steradians_of(inputs)});
  plan.pixels = std::move(inputs.pixels);
  plan.parts = std::move(inputs.parts);
  return plan;
}

}  // namespace scatterd
