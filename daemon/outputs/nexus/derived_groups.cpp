#include "daemon/outputs/nexus/derived_groups.hpp"

#include "daemon/outputs/nexus/column_datasets.hpp"
#include "daemon/outputs/nexus/provenance.hpp"
#include "daemon/stages/xpcs/decay_fit.hpp"

namespace scatterd {

void describe_events(const Node& entry, const ReductionInfo& description, Dtype dtype,
                     DerivedDatasets& derived) {
  const Node events = entry.open("events");
  events.text("frame_dtype", std::string(name_of(dtype)));
  derived.add(events, {"events", "masked_pixels", "masked_pixels"}, list_format(hdf5_type<std::uint32_t>()))
      .put(0, bytes_of(std::span(description.masked_pixels)));
}

void make_images_group(const Node& entry, const ImagesConfig& config, Shape shape, DerivedDatasets& derived) {
  const Node images = entry.group("images", "NXdata");
  images.attribute("signal", "data").attribute("interpretation", "image");
  images.number("every", config.every);
  derived.add(images, {"images", "image", "data"}, {hdf5_type<float>(), {shape.rows, shape.columns}, 1});
  if (config.sum)
    derived.add(images, {"images", "count", "count"},
                {hdf5_type<std::uint32_t>(), {shape.rows, shape.columns}, 1});
  derived.add(images, {"images", "frames", "frames"}, {hdf5_type<std::uint64_t>()});
}

Node make_xpcs_group(const Node& entry, const XpcsSetting& setting) {
  const ReductionInfo& description = setting.description;
  const Node xpcs = entry.group("xpcs", "NXsubentry");
  xpcs.attribute("default", "data");
  xpcs.text("definition", "NXxpcs");
  xpcs.text("entry_identifier", setting.identifier);
  // NXxpcs requires this field, though it deprecates it in favour of the identifier.
  xpcs.number("scan_number", std::int64_t{0});
  xpcs.link("start_time", "/entry/start_time");
  const Node instrument = xpcs.group("instrument", "NXinstrument");
  const Node beam = instrument.group("incident_beam", "NXbeam");
  // NXxpcs requires all these; what is not known is NaN.
  beam.number("incident_energy", kev_of(description.wavelength.value_or(no_value))).attribute("units", "keV");
  const Node detector = instrument.group("detector", "NXdetector");
  detector.number("frame_time", setting.frame_time.value_or(no_value)).attribute("units", "s");
  detector.number("count_time", setting.count_time.value_or(no_value)).attribute("units", "s");
  detector.number("beam_center_x", description.beam_centre[0]).attribute("units", "m");
  detector.number("beam_center_y", description.beam_centre[1]).attribute("units", "m");
  const Node masks = instrument.group("masks", "NXnote");
  const std::vector<std::uint16_t> labels(description.regions.labels.begin(),
                                          description.regions.labels.end());
  masks.array("dynamic_roi_map", {description.shape.rows, description.shape.columns}, labels.data())
      .attribute("units", "");
  if (!description.regions.static_labels.empty()) {
    masks
        .array("static_roi_map", {description.shape.rows, description.shape.columns},
               static_map(description.regions).data())
        .attribute("units", "");
    masks.number("static_bins", setting.config.static_bins);
  }
  if (!description.regions.radial.empty())
    masks.list("dynamic_q_list", description.regions.radial).attribute("units", description.regions.units);
  Node data = xpcs.group("data", "NXdata");
  data.attribute("signal", "g2").attribute("axes", std::vector<std::string>{"delay_difference", "."});
  data.attribute("delay_difference_indices", 0);
  return data;
}

void mark_by_lag(const Node& dataset) {
  dataset.attribute("storage_mode", "one_array").attribute("units", "");
}

void make_xpcs_findings(const Node& entry, const XpcsSetting& setting, DerivedDatasets& derived) {
  const Node xpcs = entry.open("xpcs");
  derived.add(xpcs, {"xpcs/data", "hot_pixels", "hot_pixels"}, {hdf5_type<std::uint64_t>(), {2}, 256})
      .node()
      .attribute("columns", std::vector<std::string>{"row", "column"});
  if (!setting.config.fit) return;
  const Node fit = xpcs.group("fit", "NXcollection");
  fit.attribute("model", setting.config.fit->model == DecayModel::stretched ? "stretched" : "exponential");
  fit.attribute("formula", "baseline + contrast * exp(-2 * (rate * time)^stretch)");
  const auto add = [&](const std::string& name, hid_t type) -> const Node& {
    return derived.add(fit, {"xpcs/data", "fit_" + name, name}, {type, {}, setting.description.regions.count})
        .node();
  };
  for (const auto& [name, number] : decay_numbers) {
    const Node& dataset = add(name, hdf5_type<double>());
    if (number == &DecayFit::rate || number == &DecayFit::rate_error)
      dataset.attribute("units", setting.frame_time ? "1/s" : "1/frame");
  }
  add("state", hdf5_type<std::uint64_t>())
      .attribute("names", std::vector<std::string>(decay_state_names.begin(), decay_state_names.end()));
}

void make_live_xpcs_group(const Node& entry, const XpcsSetting& setting, DerivedDatasets& derived,
                          DatasetTable& per_frame) {
  const Node data = make_xpcs_group(entry, setting);
  make_xpcs_findings(entry, setting, derived);
  const auto add = [&](const char* array, const char* dataset, const DatasetFormat& format) -> const Node& {
    return derived.add(data, {"xpcs/data", array, dataset}, format).node();
  };
  const DatasetFormat by_region{hdf5_type<double>(), {setting.description.regions.count}, 256};
  mark_by_lag(add("g2_by_lag", "g2", by_region));
  mark_by_lag(add("g2_err_by_lag", "g2_derr", by_region));
  mark_by_lag(add("lags", "delay_difference", {hdf5_type<std::uint64_t>()}));
  if (setting.frame_time) add("lag_times", "delay_time", {hdf5_type<double>()}).attribute("units", "s");
  const Shape shape = setting.description.shape;
  add("image", "frame_sum", {hdf5_type<float>(), {shape.columns}, shape.rows}).attribute("units", "counts");
  for (const char* name : {"frames_used", "frames_late", "frames_missing"})
    add(name, name, {hdf5_type<std::uint64_t>(), {}, 1});
  derived.add(entry.open("xpcs").group("frames", "NXcollection"),
              {"xpcs/frames", "region_sums", "region_sums"}, by_region, &per_frame);
}

}  // namespace scatterd
