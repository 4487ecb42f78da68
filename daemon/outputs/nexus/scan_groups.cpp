#include "daemon/outputs/nexus/scan_groups.hpp"

#include "daemon/stages/analysis.hpp"
#include "daemon/stages/scan/scan_stage.hpp"
#include "daemon/stages/tomography/sinogram.hpp"
#include "daemon/stages/tomography/tomography_axes.hpp"

namespace scatterd {
namespace {

/// Makes an NXdata of pictures, whose axes have these names.
Node make_pictures(const Node& parent, const char* name, const std::vector<std::string>& axes) {
  Node data = parent.group(name, "NXdata");
  data.attribute("axes", axes).attribute("interpretation", "image");
  for (std::size_t i = 0; i < axes.size(); ++i)
    data.attribute((axes[i] + "_indices").c_str(), static_cast<std::int64_t>(i));
  return data;
}

/// The first value is the NXdata's signal.
void add_maps(const Node& data, const std::string& group, const std::vector<Column>& values, hsize_t rows,
              hsize_t columns, DerivedDatasets& derived) {
  std::vector<std::string> others;
  for (const Column& value : values) {
    const Node& map =
        derived.add(data, {group, "values/" + value.name, value.name}, {hdf5_type<double>(), {columns}, rows})
            .node();
    if (!value.units.empty()) map.attribute("units", value.units);
    if (&value != values.data()) others.push_back(value.name);
  }
  data.attribute("signal", values.front().name);
  if (!others.empty()) data.attribute("auxiliary_signals", others);
}

void make_maps(const Node& entry, const Config& config, const Series& series, DerivedDatasets& derived) {
  const auto& [fast, slow, snake, series_are_lines] = config.scan.value();
  const hsize_t points = fast.positions.size(), lines = slow.positions.size();
  const Node scan = entry.group("scan", "NXcollection");
  scan.attribute("default", "data");
  const Node data = make_pictures(scan, "data", {"slow_axis", "fast_axis"});
  data.list("fast_axis", fast.positions).attribute("long_name", fast.value.empty() ? "point" : fast.value);
  data.list("slow_axis", slow.positions).attribute("long_name", slow.value.empty() ? "line" : slow.value);
  std::vector<Column> values = Route(config).values;
  for (const std::vector<std::string>* names : {&config.values, &std::as_const(series.further_values)}) {
    for (const std::string& name : *names) {
      if (name != "fast_axis" && name != "slow_axis") values.push_back(value_column(name));
    }
  }
  values.insert(values.end(), {value_column("time", "s"), value_column("monitor")});
  add_maps(data, "scan/data", values, lines, points, derived);
  derived.add(scan, {"scan/data", "series", "series"}, {hdf5_type<std::uint32_t>(), {points}, lines});
  derived.add(scan, {"scan/data", "id", "id"}, {hdf5_type<std::uint64_t>(), {points}, lines});
  derived.add(scan, {"scan", "series_names", "series_names"}, {text_type(stored_series_name_bytes), {}, 64});
  for (const char* count : {"lines_done", "lines_redone", "off_grid", "surplus"})
    derived.add(scan, {"scan", count, count}, {hdf5_type<std::uint64_t>(), {}, 1});
}

void make_slices(const Node& entry, const Config& config, const PatternAxes& axes, DerivedDatasets& derived) {
  const hsize_t size = TomographyAxes(config).translation.size();
  const Node tomography = entry.group("tomography", "NXcollection");
  tomography.attribute("default", "data");
  tomography.text("integration", axes.config.name);
  const auto add = [&](const Node& parent, const char* array, const char* dataset,
                       const DatasetFormat& format) -> const Node& {
    return derived.add(parent, {"tomography", array, dataset}, format).node();
  };
  add(tomography, "center", "center", {hdf5_type<double>(), {}, 1});
  add(tomography, "projections", "projections", {hdf5_type<std::uint64_t>(), {}, 1});
  add(tomography, "inside", "inside", {hdf5_type<std::uint8_t>(), {size}, size});
  add(tomography, "total", "total", {hdf5_type<float>(), {size}, size});

  const Node data = make_pictures(tomography, "data", {"radial_axis", "y_axis", "x_axis"});
  data.attribute("signal", "slices");
  add(data, "slices", "slices", {hdf5_type<float>(), {size, size}, 1});
  const AxisLabel label = axes.label();
  add(data, "radial", "radial_axis", {hdf5_type<double>(), {}, axes.bins()})
      .attribute("long_name", label.quantity)
      .attribute("units", label.units);
  add(data, "x", "x_axis", {hdf5_type<double>(), {}, size}).attribute("long_name", "x");
  add(data, "y", "y_axis", {hdf5_type<double>(), {}, size}).attribute("long_name", "y");

  const std::vector<Column> values = curve_values_of(
      config, *std::ranges::find(config.integrations, axes.config.name, &IntegrationConfig::name));
  if (values.empty()) return;
  const Node maps = make_pictures(tomography, "maps", {"y_axis", "x_axis"});
  maps.link("x_axis", "/entry/tomography/data/x_axis");
  maps.link("y_axis", "/entry/tomography/data/y_axis");
  add_maps(maps, "tomography", values, size, size, derived);
}

}  // namespace

void make_scan_groups(const Node& entry, const Config& config, const Series& series,
                      const ReductionInfo& description, DerivedDatasets& derived) {
  make_maps(entry, config, series, derived);
  if (config.tomography) make_slices(entry, config, reconstructed_axes(config, description), derived);
}

}  // namespace scatterd
