// Reads the settings of the stages.
#include <cmath>

#include "daemon/config/section.hpp"

namespace scatterd {

NLOHMANN_JSON_SERIALIZE_ENUM(Statistic, {{Statistic::sum, "sum"},
                                         {Statistic::min, "min"},
                                         {Statistic::max, "max"},
                                         {Statistic::mean, "mean"}})
NLOHMANN_JSON_SERIALIZE_ENUM(DecayModel,
                             {{DecayModel::exponential, "exponential"}, {DecayModel::stretched, "stretched"}})
NLOHMANN_JSON_SERIALIZE_ENUM(ProjectionFilter, {{ProjectionFilter::ramp, "ramp"},
                                                {ProjectionFilter::shepp_logan, "shepp-logan"},
                                                {ProjectionFilter::cosine, "cosine"},
                                                {ProjectionFilter::hamming, "hamming"},
                                                {ProjectionFilter::hann, "hann"}})

inline namespace {

void read(const Section& in, PeaksConfig& peaks) {
  in.value("integration", peaks.integration);
  in.value("sigmas", peaks.sigmas);
}

void read(const Section& in, EventsConfig& events) {
  in.value("threshold", events.threshold);
  in.value("max_fill", events.max_fill);
  in.section("peaks", events.peaks);
}

void read(const Section& in, OperandConfig& operand) {
  in.need_one_of("image", "value");
  in.value("name", operand.name);
  in.path("image", operand.image);
  in.value("value", operand.value);
}

void read(const Section& in, OperationConfig& operation) {
  in.need_one_of("expression", "file");
  in.refuse_beside("expression", {"kernel"});
  in.value("expression", operation.expression);
  in.path("file", operation.file);
  in.value("kernel", operation.kernel);
}

void read(const Section& in, ScalarConfig& scalar) {
  in.value("name", scalar.name);
  in.value("expression", scalar.expression);
  in.value("statistic", scalar.statistic);
}

void read(const Section& in, PhotonsConfig& photons) {
  in.path("dark", photons.dark);
  in.value("adu_per_photon", photons.adu_per_photon);
  in.value("threshold", photons.threshold);
}

void read(const Section& in, ImagesConfig& images) {
  in.value("every", images.every);
  in.value("sum", images.sum);
  in.value("write", images.write);
  in.value("publish", images.publish);
}

void read(const Section& in, LateValuesConfig& late) {
  in.value("names", late.names);
  in.value("timeout_s", late.timeout_s);
}

void read(const Section& in, DecayFitConfig& fit) {
  in.value("model", fit.model);
  in.value("baseline", fit.baseline);
}

void read(const Section& in, XpcsConfig& xpcs) {
  in.need_one_of("regions", "rings");
  in.path("regions", xpcs.regions);
  in.section("rings", xpcs.rings);
  if (xpcs.rings) xpcs.rings->split = Split::no;
  in.value("levels", xpcs.levels);
  in.value("window", xpcs.window);
  in.value("frame_time", xpcs.frame_time);
  in.value("publish_s", xpcs.publish_s);
  in.value("static_bins", xpcs.static_bins);
  in.value("hot_factor", xpcs.hot_factor);
  in.section("fit", xpcs.fit);
}

void read(const Section& in, ScanAxisConfig& axis) {
  in.need_one_of("points", "positions");
  in.refuse_beside("positions", {"range"});
  in.value("value", axis.value);
  in.value("positions", axis.positions);
  if (!in.has("points")) return;
  if (in.has("value") && !in.has("range")) throw InputError("{0}value needs {0}range", in.place);
  const auto points = in.object["points"].get<std::uint32_t>();
  std::array<double, 2> range{0, points - 1.0};
  in.value("range", range);
  for (std::uint32_t i = 0; i < points; ++i)
    axis.positions.push_back(std::lerp(range[0], range[1], i / std::max(1.0, points - 1.0)));
}

void read(const Section& in, ScanConfig& scan) {
  in.section("fast", scan.fast);
  in.section("slow", scan.slow);
  in.value("snake", scan.snake);
  in.value("series_are_lines", scan.series_are_lines);
}

void read(const Section& in, TomographyConfig& tomography) {
  in.value("integration", tomography.integration);
  in.value("center", tomography.center);
  in.value("rotation_is_fast", tomography.rotation_is_fast);
  in.value("filter", tomography.filter);
}

}  // namespace

void read_stages(const Section& in, Config& config) {
  in.sections("integrations", config.integrations);
  in.section("events", config.events);
  in.value("values", config.values);
  in.section("late_values", config.late_values);
  in.sections("operands", config.operands);
  in.sections("operations", config.operations);
  in.sections("scalars", config.scalars);
  in.section("photon_counting", config.photon_counting);
  in.section("images", config.images);
  in.section("xpcs", config.xpcs);
  if (config.xpcs && !config.events) config.events.emplace();
  in.section("scan", config.scan);
  in.section("tomography", config.tomography);
  const Document stages = in.object.value("stages", Document::object());
  for (const auto& stage : stages.items()) config.stages[stage.key()] = stage.value().dump();
}

}  // namespace scatterd
