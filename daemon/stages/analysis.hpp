// The stages that need only curves: the background, windows, fits and phases.
#pragma once

#include "daemon/stages/route.hpp"

namespace scatterd {

/// Those stages on one device, for the axes of one plan or stored file. It never changes.
struct Analysis {
  struct Step {
    std::string integration;
    std::unique_ptr<const Stage> stage;
  };

  bool has_steps_for(std::string_view integration) const;

  const Device* device = nullptr;
  std::vector<Step> steps;
  /// A batch worker runs the steps right after the integration, unless they must wait for late values or an
  /// earlier series. Then an Analyser runs them.
  bool is_deferred = false;

  /// These take the steps of one integration or, with no name, of all.
  std::vector<ColumnGroup> columns(std::string_view integration = {}) const;
  void enqueue(const CurveBatch& batch, std::string_view integration = {}) const;
};

/// Says whether a config's analysis waits for late values or an earlier series.
bool defers_analysis(const Config& config);

/// Gives the values that the stages compute from the curves of one integration.
std::vector<Column> curve_values_of(const Config& config, const IntegrationConfig& integration);

/// Gives the name that a column of an integration's analysis has in that integration's averages.
std::string name_in_average(const std::string& integration, const std::string& group,
                            const std::string& column);

/// Throws InputError if the config's analysis does not suit these axes. It needs no device.
void check_analysis(const Config& config, const std::vector<PatternAxes>& patterns,
                    std::optional<double> wavelength);

/// Gives null if the config asks for no analysis, and throws as `check_analysis` does. The config's files
/// must be loaded.
std::shared_ptr<const Analysis> make_analysis(const Config& config, const std::vector<PatternAxes>& patterns,
                                              std::optional<double> wavelength, const Device& device,
                                              bool is_deferred);

}  // namespace scatterd
