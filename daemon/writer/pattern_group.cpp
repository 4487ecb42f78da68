#include "daemon/writer/pattern_group.hpp"

#include "daemon/writer/provenance.hpp"

namespace scatterd {
namespace {

constexpr double hc_kev_angstrom = 12.398419843320026;

struct StoredArray {
  const char* name;
  const char* long_name;
  bool needs_errors;
};

/// In the order of `pattern_arrays`.
constexpr std::array<StoredArray, pattern_arrays.size()> stored_arrays{{
    {"I", "intensity", false},
    {"I_errors", "estimated intensity error", true},
    {"sum_signal", "sum of the signal", false},
    {"sum_variance", "sum of the variance", true},
    {"sum_normalization", "sum of the normalization", false},
    {"count", "number of contributing pixels", false},
}};

void describe_instrument(const Node& subentry, const PatternGroup::Setting& setting) {
  const Node instrument = subentry.group("instrument", "NXinstrument");
  instrument.text("name", setting.config.name);
  instrument.group("source", "NXsource").text("probe", "x-ray");
  if (!setting.wavelength) return;
  const double angstroms = *setting.wavelength * 1e10;
  const Node monochromator = instrument.group("monochromator", "NXmonochromator");
  monochromator.number("wavelength", angstroms).attribute("units", "angstrom");
  monochromator.number("energy", hc_kev_angstrom / angstroms).attribute("units", "keV");
}

void describe_reduction(const Node& subentry, const IntegrationConfig& integration,
                        const PatternGroup::Setting& setting) {
  const CorrectionsConfig& corrections = setting.config.corrections;
  subentry.flag("solid_angle_applied", corrections.solid_angle);
  subentry.flag("polarization_applied", corrections.polarization.has_value());
  subentry.flag("normalization_applied", true);
  subentry.flag("monitor_applied", setting.monitor_applied);
  subentry.group("monitor", "NXmonitor").link("data", "/entry/values/monitor");
  const Node reduction = make_process(subentry, "reduction");
  reduction.text("reference", "The arithmetic is pyFAI's; see the manual of scatterd.");
  const Node input = reduction.group("input", "NXparameters");
  input.text("unit", integration.binning.unit);
  input.link("config", "/entry/process/config");
  input.link("poni", "/entry/process/poni");
}

Node make_plot(const Node& subentry, const PatternAxes& axes) {
  const bool cake = !axes.azimuthal.empty();
  Node data = subentry.group("data", "NXdata");
  std::vector<std::string> names{".", "radial_axis"};
  if (cake) names.insert(names.begin() + 1, "azimuthal_axis");
  data.attribute("signal", "I")
      .attribute("axes", names)
      .attribute("interpretation", cake ? "image" : "spectrum");
  data.attribute("radial_axis_indices", cake ? 2 : 1);
  const AxisLabel label = label_of(axes.config.binning.unit);
  data.list("radial_axis", axes.radial)
      .attribute("long_name", label.quantity)
      .attribute("units", label.units);
  if (cake) {
    data.attribute("azimuthal_axis_indices", 1);
    const Node azimuthal = data.list("azimuthal_axis", axes.azimuthal);
    azimuthal.attribute("long_name", "azimuthal bin center").attribute("units", "degrees");
  }
  return data;
}

}  // namespace

PatternGroup::PatternGroup(const Node& entry, const PatternAxes& axes, const Setting& setting,
                           Table& per_frame) {
  const Node subentry = entry.group(axes.config.name, "NXsubentry");
  subentry.attribute("default", "data");
  subentry.text("definition", axes.azimuthal.empty() ? "NXazint1d" : "NXazint2d");
  describe_instrument(subentry, setting);
  describe_reduction(subentry, axes.config, setting);
  const Node data = make_plot(subentry, axes);

  ColumnFormat format{hdf5_type<float>(), {axes.radial.size()}};
  if (!axes.azimuthal.empty()) format.row_shape = {axes.azimuthal.size(), axes.radial.size()};
  format.most_chunk_rows = std::min(format.most_chunk_rows, setting.frames.value_or(format.most_chunk_rows));
  for (std::size_t i = 0; i < stored_arrays.size(); ++i) {
    const StoredArray& array = stored_arrays.at(i);
    if (array.needs_errors && axes.config.errors == ErrorModel::none) continue;
    columns_.at(i) = &per_frame.add(data, array.name, format);
    columns_.at(i)->node().attribute("long_name", array.long_name).attribute("units", "arbitrary units");
  }
}

void PatternGroup::put(const FrameResult& result, const PatternBlock& block) {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i] != nullptr) columns_[i]->put(result.frame.id, bytes_of(block.array(result.row, i)));
  }
}

}  // namespace scatterd
