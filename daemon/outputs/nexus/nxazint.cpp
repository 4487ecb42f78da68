#include "daemon/outputs/nexus/nxazint.hpp"

#include "daemon/formats/stored_axes.hpp"
#include "daemon/formats/stored_fibre.hpp"
#include "daemon/outputs/nexus/provenance.hpp"

namespace scatterd {
namespace {

void describe_instrument(const Node& subentry, const AzintSetting& setting) {
  const Node instrument = subentry.group("instrument", "NXinstrument");
  instrument.text("name", setting.config.name);
  const Node source = instrument.group("source", "NXsource");
  source.text("probe", "x-ray");
  source.text("name", setting.config.source.name);
  source.text("type", setting.config.source.type);
  const double wavelength = setting.wavelength.value_or(no_value);
  const Node monochromator = instrument.group("monochromator", "NXmonochromator");
  monochromator.number("wavelength", wavelength * 1e10).attribute("units", "angstrom");
  monochromator.number("energy", kev_of(wavelength)).attribute("units", "keV");
}

void describe_reduction(const Node& subentry, const PatternAxes& axes, const AzintSetting& setting) {
  const CorrectionsConfig& corrections = setting.config.corrections;
  subentry.flag("solid_angle_applied", corrections.solid_angle && setting.has_geometry);
  subentry.flag("polarization_applied", corrections.polarization.has_value());
  subentry.flag("normalization_applied", true);
  subentry.flag("monitor_applied", setting.monitor_applied);
  subentry.group("monitor", "NXmonitor").link("data", "/entry/values/monitor");
  const Node reduction = make_process(subentry, "reduction");
  reduction.text("reference", "The arithmetic is pyFAI's; see the manual of scatterd.");
  const Node input = reduction.group("input", "NXparameters");
  input.text("unit", axes.unit());
  write_fibre_settings(input, axes.config.binning);
  input.text("errors", error_model_names.at(static_cast<std::size_t>(axes.config.errors)));
  input.flag("poisson_floor", axes.config.poisson_floor);
  input.link("config", "/entry/process/config");
  if (setting.has_geometry) input.link("poni", "/entry/process/poni");
}

Node make_plot(const Node& subentry, const std::string& name, const PatternAxes& axes,
               std::string_view signal) {
  const bool cake = !axes.azimuthal.empty();
  Node data = subentry.group(name, "NXdata");
  std::vector<std::string> names{".", "radial_axis"};
  const Binning& binning = axes.config.binning;
  if (cake) names.insert(names.begin() + 1, second_name(binning) + "_axis");
  data.attribute("signal", std::string(signal))
      .attribute("axes", names)
      .attribute("interpretation", cake ? "image" : "spectrum");
  data.attribute("radial_axis_indices", cake ? 2 : 1);
  const AxisLabel label = axes.label();
  data.list("radial_axis", axes.radial)
      .attribute("long_name", label.quantity)
      .attribute("units", label.units);
  if (cake) {
    data.attribute((names[1] + "_indices").c_str(), 1);
    data.list(names[1], axes.azimuthal)
        .attribute("long_name", binning.second_axis ? second_label(binning).quantity : "azimuthal bin center")
        .attribute("units", second_label(binning).units);
  }
  return data;
}

void add_average(const Node& subentry, const std::string& name, const PatternAxes& axes,
                 DerivedDatasets& derived) {
  const Node data = make_plot(subentry, name, axes, "I");
  const std::string group = axes.config.name + "/" + name;
  derived.add(data, {group, "frames", "frames"}, {hdf5_type<std::uint64_t>()});
  for (const PatternArray& array : std::span(pattern_arrays).first(usual_arrays)) {
    if (array.needs_errors && axes.config.errors == ErrorModel::none) continue;
    const std::vector<std::uint64_t> shape = axes.shape();
    derived
        .add(data, {group, std::string(array.published), std::string(array.stored)},
             {hdf5_type<double>(), {shape.begin(), shape.end()}, 1})
        .node()
        .attribute("long_name", std::string(array.long_name))
        .attribute("units", "arbitrary units");
  }
}

}  // namespace

void make_azint_subentry(const Node& entry, const PatternAxes& axes, const ColumnGroup& columns,
                         const AzintSetting& setting, DerivedDatasets& derived) {
  const IntegrationConfig& config = axes.config;
  const Node subentry = entry.group(config.name, "NXsubentry");
  // NXazint requires the intensity of each frame, along a radial axis and the azimuth.
  const bool is_radial = !is_fibre_unit(config.binning.unit) && second_unit(config.binning).empty();
  if (const Column* intensity = columns.find("intensity");
      is_radial && intensity != nullptr && intensity->written)
    subentry.text("definition", axes.azimuthal.empty() ? "NXazint1d" : "NXazint2d");
  describe_instrument(subentry, setting);
  describe_reduction(subentry, axes, setting);
  const AverageConfig average = config.averages();
  if (average.frames > 0) add_average(subentry, "average", axes, derived);
  if (average.series) add_average(subentry, "series_average", axes, derived);

  if (const auto first = std::ranges::find_if(columns.columns, &Column::written);
      first != columns.columns.end()) {
    make_plot(subentry, "data", axes, first->name_in_file());
    subentry.attribute("default", "data");
  } else if (average.frames > 0 || average.series) {
    subentry.attribute("default", average.frames > 0 ? "average" : "series_average");
  }
}

}  // namespace scatterd
