#include "tools/scatter/export/nxcansas.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "proto/text.hpp"
#include "scatterd/binning.hpp"
#include "scatterd/version.hpp"
#include "tools/scatter/export/text_export.hpp"
#include "tools/scatter/new_hdf5_file.hpp"

namespace scatterd {
namespace {

Node sas_group(const Node& parent, const std::string& name, const char* nexus_class, const char* sas_class) {
  Node group = parent.group(name, nexus_class);
  group.attribute("canSAS_class", sas_class);
  return group;
}

void write_data(const Node& entry, const CurveHeading& heading, const CurveAxis& axis,
                const LabelledCurve& one) {
  const std::vector<std::size_t> bins = one.filled_bins(axis);
  const auto filled = [&](const std::vector<double>& all) {
    std::vector<double> numbers(bins.size());
    std::ranges::transform(bins, numbers.begin(), [&](std::size_t bin) { return all[bin]; });
    return numbers;
  };
  constexpr std::array<std::string_view, 4> absolute_units{"1/m", "1/cm", "m2/g", "cm2/g"};
  const std::string units =
      std::ranges::count(absolute_units, heading.intensity_units) > 0 ? heading.intensity_units : "arbitrary";

  const Node data = sas_group(entry, "sasdata", "NXdata", "SASdata");
  data.attribute("signal", "I").attribute("axes", "Q").attribute("I_axes", "Q").attribute("Q_indices", 0);
  data.list("Q", filled(axis.positions)).attribute("units", label_of(axis.unit).units);
  const Node intensity = data.list("I", filled(one.curve.intensity));
  intensity.attribute("units", units);
  if (!one.curve.sigma.empty()) {
    intensity.attribute("uncertainties", "Idev");
    data.list("Idev", filled(one.curve.sigma)).attribute("units", units);
  }
  // The definition requires a mask. Empty bins are left out, so it masks nothing.
  data.attribute("mask", "Mask").attribute("Mask_indices", 0);
  data.list("Mask", std::vector<std::int8_t>(bins.size()));
}

/// SasView acts on some names of datasets wherever they are, so users' names are text here and name nothing.
void write_process(const Node& entry, const CurveHeading& heading, const LabelledCurve& one) {
  const Node process = sas_group(entry, "sasprocess", "NXprocess", "SASprocess");
  process.text("name", fmt::format("scatterd {}", library_version));
  process.text("description", fmt::format("{}\n{}", heading.title(), fmt::join(one.notes, "\n")));
  std::size_t terms = 0;
  for (const auto& [name, value] : one.values)
    process.text(fmt::format("term{:03}", terms++), fmt::format("{} = {}", header_name(name), value));
}

void write_entry(const Node& entry, const CurveHeading& heading, const CurveAxis& axis,
                 const LabelledCurve& one) {
  const std::string series = valid_utf8(heading.series);
  entry.attribute("version", "1.1").attribute("default", "sasdata");
  entry.text("definition", "NXcanSAS");
  entry.text("title", series + " " + one.label);
  entry.text("run", one.label);
  write_data(entry, heading, axis, one);
  write_process(entry, heading, one);
  const Node sample = sas_group(entry, "sassample", "NXsample", "SASsample");
  sample.text("name", series);
  if (one.kelvins) sample.number("temperature", *one.kelvins).attribute("units", "K");
  if (!axis.angstroms) return;
  const Node source = sas_group(sas_group(entry, "sasinstrument", "NXinstrument", "SASinstrument"),
                                "sassource", "NXsource", "SASsource");
  source.text("probe", "x-ray");
  source.number("incident_wavelength", *axis.angstroms).attribute("units", "angstrom");
}

}  // namespace

void write_nxcansas(const std::filesystem::path& path, const CurveHeading& heading, const CurveAxis& axis,
                    std::span<const LabelledCurve> curves) {
  // Readers take the entries in the order of the alphabet, so all numbers have the same width.
  const std::size_t width = std::max<std::size_t>(fmt::to_string(curves.size()).size(), 2);
  const auto name_of = [&](std::size_t index) { return fmt::format("sasentry{:0{}}", index + 1, width); };
  write_new_hdf5(path, [&](const Node& root) {
    root.attribute("NX_class", "NXroot").attribute("creator", "scatterd").attribute("default", name_of(0));
    for (std::size_t i = 0; i < curves.size(); ++i)
      write_entry(sas_group(root, name_of(i), "NXentry", "SASentry"), heading, axis, curves[i]);
  });
}

}  // namespace scatterd
