#include "daemon/stages/analysis.hpp"

#include <algorithm>

#include "daemon/config/second_axis.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// The config's rules go by its binning, but a given matrix or a stored file brings its own axes.
void check_own_axes(const Config& config, const PatternAxes& axes) {
  const IntegrationConfig& integration = axes.config;
  if (axes.azimuthal.empty() || second_bins(integration.binning) > 0) return;
  const std::string source = integration.matrix.empty() ? quoted_text(integration.name) : integration.matrix;
  if (!integration.windows.empty()) throw InputError("windows are for a curve, but {} is a cake", source);
  if (!integration.phases.empty()) throw InputError("phases are for a curve, but {} is a cake", source);
  if (!integration.fits.empty())
    throw InputError("fits are for a curve or a cake of the geometry, but {} is a given cake", source);
  if (config.tomography && config.tomography->integration == integration.name)
    throw InputError("tomography.integration must give a curve, but {} is a cake", source);
}

std::vector<std::pair<std::string, StageMaker>> makers_for(const Config& config,
                                                           const std::vector<PatternAxes>& patterns,
                                                           std::optional<double> wavelength) {
  std::vector<std::pair<std::string, StageMaker>> makers;
  for (const StageType* type : Route(config).stages) {
    for (std::size_t i = 0; type->analyse != nullptr && i < patterns.size(); ++i) {
      // Axes can come from an earlier plan, whose config had other files loaded.
      const PatternAxes axes{config.integrations.at(i), patterns[i].radial, patterns[i].azimuthal};
      check_own_axes(config, axes);
      if (StageMaker maker = type->analyse({config, axes, wavelength}))
        makers.emplace_back(axes.config.name, std::move(maker));
    }
  }
  return makers;
}

}  // namespace

bool Analysis::has_steps_for(std::string_view integration) const {
  return std::ranges::count(steps, integration, &Step::integration) > 0;
}

std::vector<ColumnGroup> Analysis::columns(std::string_view integration) const {
  std::vector<ColumnGroup> groups;
  for (const Step& step : steps) {
    if (integration.empty() || step.integration == integration)
      std::ranges::move(step.stage->columns(Dtype::float32), std::back_inserter(groups));
  }
  return groups;
}

void Analysis::enqueue(const CurveBatch& batch, std::string_view integration) const {
  for (const Step& step : steps) {
    if (integration.empty() || step.integration == integration) step.stage->analyse(batch);
  }
}

bool defers_analysis(const Config& config) {
  return std::ranges::any_of(config.integrations, [&](const IntegrationConfig& integration) {
    if (const auto& background = integration.background)
      return !background->series.empty() || config.late_values.has_value();
    return config.has_late_monitor();
  });
}

std::vector<Column> curve_values_of(const Config& config, const IntegrationConfig& integration) {
  std::vector<Column> values;
  for (const StageType* type : Route(config).stages) {
    if (type->curve_values != nullptr)
      std::ranges::move(type->curve_values(config, integration), std::back_inserter(values));
  }
  return values;
}

std::string name_in_average(const std::string& integration, const std::string& group,
                            const std::string& column) {
  if (group != subtracted_group(integration)) return "values/" + column;
  return column == "intensity" ? "subtracted" : "subtracted_errors";
}

void check_analysis(const Config& config, const std::vector<PatternAxes>& patterns,
                    std::optional<double> wavelength) {
  makers_for(config, patterns, wavelength);
}

std::shared_ptr<const Analysis> make_analysis(const Config& config, const std::vector<PatternAxes>& patterns,
                                              std::optional<double> wavelength, const Device& device,
                                              bool is_deferred) {
  const auto analysis = std::make_shared<Analysis>(Analysis{.device = &device, .is_deferred = is_deferred});
  for (const auto& [integration, maker] : makers_for(config, patterns, wavelength))
    analysis->steps.push_back({integration, maker(device)});
  return analysis->steps.empty() ? nullptr : analysis;
}

}  // namespace scatterd
