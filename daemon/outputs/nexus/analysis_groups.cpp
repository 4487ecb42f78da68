#include "daemon/outputs/nexus/analysis_groups.hpp"

#include "daemon/stages/analysis.hpp"

namespace scatterd {
namespace {

DatasetFormat rows_of_numbers(const std::vector<std::uint64_t>& shape) {
  return {hdf5_type<double>(), {shape.begin(), shape.end()}, shape.empty() ? std::size_t{256} : 1};
}

void add_analysis(const Node& average, const std::string& path, const Config& config,
                  const IntegrationConfig& integration, const Analysis& analysis, DerivedDatasets& derived) {
  average.group("values", "NXcollection");
  std::vector<ColumnGroup> groups = analysis.columns(integration.name);
  groups.push_back({.name = std::string(values_group), .columns = curve_values_of(config, integration)});
  for (const std::string& name : config.values) groups.back().columns.push_back(value_column(name));
  for (const ColumnGroup& group : groups) {
    for (const Column& column : group.columns) {
      if (!column.written) continue;
      const std::string name = name_in_average(integration.name, group.name, column.name);
      const Node& dataset = derived.add(average, {path, name, name}, rows_of_numbers(column.shape)).node();
      if (!column.units.empty()) dataset.attribute("units", column.units);
    }
  }
}

void add_frame_test(const Node& average, const std::string& path, DerivedDatasets& derived) {
  const Node test = average.group("frame_test", "NXcollection");
  derived.add(test, {path + "/frame_test", "probability", "probability"}, {hdf5_type<double>()});
  derived.add(test, {path + "/frame_test", "left_out", "left_out"}, {hdf5_type<std::uint8_t>()});
}

void add_background(const Node& entry, const PatternAxes& axes, DerivedDatasets& derived) {
  const std::string name = subtracted_group(axes.config.name);
  const Node background = (axes.config.write.every > 0 ? entry.open(name) : entry.group(name, "NXcollection"))
                              .group("background", "NXcollection");
  for (const char* array : {"intensity", "variance"})
    derived.add(background, {name + "/background", array, array}, rows_of_numbers(axes.shape()));
}

}  // namespace

void make_analysis_datasets(const Node& entry, const Config& config, const ReductionInfo& description,
                            DerivedDatasets& derived) {
  for (std::size_t i = 0; i < description.patterns.size(); ++i) {
    const IntegrationConfig& integration = config.integrations.at(i);
    if (integration.background) add_background(entry, description.patterns[i], derived);
    const AverageConfig average = integration.averages();
    for (const auto& [name, is_made] :
         {std::pair("/average", average.frames > 0), std::pair("/series_average", average.series)}) {
      if (!is_made) continue;
      const std::string path = integration.name + name;
      if (average.reject) add_frame_test(entry.open(path), path, derived);
      if (description.analysis && description.analysis->has_steps_for(integration.name))
        add_analysis(entry.open(path), path, config, integration, *description.analysis, derived);
    }
  }
}

}  // namespace scatterd
