// Moves a checked document into Config. A new key needs an entry in config/config.schema.json, a field in
// config.hpp, a line here and a row in docs/config.md.
#include "daemon/config/reading.hpp"

#include <cmath>

#include "daemon/base/embedded.hpp"
#include "daemon/config/address.hpp"
#include "daemon/config/document.hpp"
#include "daemon/config/rules.hpp"
#include "daemon/config/second_axis.hpp"
#include "proto/names.hpp"
#include "scatterd/config.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

NLOHMANN_JSON_SERIALIZE_ENUM(DeviceType, {{DeviceType::automatic, "auto"},
                                          {DeviceType::gpu, "gpu"},
                                          {DeviceType::cpu, "cpu"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Split, {{Split::no, "no"}, {Split::bbox, "bbox"}, {Split::full, "full"}})
NLOHMANN_JSON_SERIALIZE_ENUM(ErrorModel, {{ErrorModel::none, "none"},
                                          {ErrorModel::poisson, "poisson"},
                                          {ErrorModel::azimuthal, "azimuthal"},
                                          {ErrorModel::hybrid, "hybrid"},
                                          {ErrorModel::variance, "variance"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Statistic, {{Statistic::sum, "sum"},
                                         {Statistic::min, "min"},
                                         {Statistic::max, "max"},
                                         {Statistic::mean, "mean"}})
NLOHMANN_JSON_SERIALIZE_ENUM(MatrixLayout, {{MatrixLayout::automatic, "auto"},
                                            {MatrixLayout::csr, "csr"},
                                            {MatrixLayout::lut, "lut"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Overload, {{Overload::wait, "wait"}, {Overload::shed, "shed"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Spacing, {{Spacing::linear, "linear"}, {Spacing::log, "log"}})
NLOHMANN_JSON_SERIALIZE_ENUM(FitModel, {{FitModel::gaussian, "gaussian"},
                                        {FitModel::lorentzian, "lorentzian"},
                                        {FitModel::pseudo_voigt, "pseudo_voigt"},
                                        {FitModel::guinier, "guinier"}})
NLOHMANN_JSON_SERIALIZE_ENUM(SimilarityTest,
                             {{SimilarityTest::cormap, "cormap"}, {SimilarityTest::chi2, "chi2"}})
NLOHMANN_JSON_SERIALIZE_ENUM(DecayModel,
                             {{DecayModel::exponential, "exponential"}, {DecayModel::stretched, "stretched"}})
NLOHMANN_JSON_SERIALIZE_ENUM(ProjectionFilter, {{ProjectionFilter::ramp, "ramp"},
                                                {ProjectionFilter::shepp_logan, "shepp-logan"},
                                                {ProjectionFilter::cosine, "cosine"},
                                                {ProjectionFilter::hamming, "hamming"},
                                                {ProjectionFilter::hann, "hann"}})

namespace {

/// An object of a document that conforms to the schema. An absent key leaves its field as it is.
struct Section {
  const Document& object;
  std::string place;  ///< The prefix of its keys in messages. It is empty, or ends with a dot.
  const std::filesystem::path& folder;

  bool has(const char* key) const { return object.contains(key); }

  template <class T>
  void value(const char* key, T& field) const {
    if (has(key)) field = object[key].get<T>();
  }

  template <class T>
  void value(const char* key, std::optional<T>& field) const {
    if (has(key)) field = object[key].get<T>();
  }

  void value(const char* key, Factor& field) const {
    if (has(key)) field = object[key].is_string() ? Factor(text(key)) : Factor(object[key].get<double>());
  }

  /// Gives the files of a key that may be one name or a list of them.
  std::vector<std::filesystem::path> paths(const char* key) const {
    std::vector<std::filesystem::path> all;
    for (const std::string name : object.value(key, Document::array())) {
      if (!name.empty()) all.push_back(folder / name);
    }
    return all;
  }

  void need_one_of(const char* first, const char* second) const {
    if (has(first) == has(second))
      throw InputError("give exactly one of {0}{1} and {0}{2}", place, first, second);
  }

  void refuse_beside(const char* key, std::initializer_list<const char*> others) const {
    for (const char* other : others) {
      if (has(key) && has(other)) throw InputError("{0}{1} cannot go with {0}{2}", place, other, key);
    }
  }

  std::string text(const char* key) const { return object.value(key, std::string()); }

  template <class Path>
  void path(const char* key, Path& field) const {
    if (!text(key).empty()) field = folder / text(key);
  }

  template <class T>
  void section(const char* key, T& field) const {
    if (has(key)) read(Section{object[key], place + key + ".", folder}, field);
  }

  template <class T>
  void section(const char* key, std::optional<T>& field) const {
    if (has(key)) section(key, field.emplace(T{}));
  }

  template <class T>
  void sections(const char* key, std::vector<T>& list) const {
    for (const Document& item : object.value(key, Document::array())) {
      const Section next{item, fmt::format("{}{}[{}].", place, key, list.size()), folder};
      read(next, list.emplace_back());
    }
  }
};

void read(const Section& in, DeviceConfig& device) {
  in.value("type", device.type);
  in.value("name", device.name);
  in.value("platform", device.platform);
  in.value("index", device.index);
  in.value("timeout_s", device.timeout_s);
}

void read(const Section& in, Endpoint& endpoint) {
  in.need_one_of("connect", "bind");
  const char* key = in.has("bind") ? "bind" : "connect";
  endpoint = parse_endpoint(in.text(key), in.has("bind"), in.place + key);
}

void read(const Section& in, InputConfig& input) {
  if (in.has("protocol")) input.protocol = protocol_named(in.object.at("protocol").get<std::string>());
  in.value("channel", input.channel);
  in.value("curve", input.curve);
  in.value("senders", input.senders);
  read(in, input.endpoint);
}

void read(const Section& in, CorrectionsConfig& corrections) {
  if (const std::vector<std::filesystem::path> masks = in.paths("mask"); !masks.empty()) {
    corrections.mask = masks.front();
    corrections.further_masks.assign(masks.begin() + 1, masks.end());
  }
  in.path("dark", corrections.dark);
  in.path("flat", corrections.flat);
  in.path("absorption", corrections.absorption);
  in.path("variance", corrections.variance);
  in.value("absolute_solid_angle", corrections.absolute_solid_angle);
  in.value("monitor", corrections.monitor);
  in.value("solid_angle", corrections.solid_angle);
  in.value("polarization", corrections.polarization);
  in.value("dummy", corrections.dummy);
  in.value("delta_dummy", corrections.delta_dummy);
  in.value("invalid_markers", corrections.invalid_markers);
  in.value("detector_flat", corrections.detector_flat);
  in.value("least_monitor", corrections.least_monitor);
  in.value("normalization_factor", corrections.normalization_factor);
  in.value("flip_mask", corrections.flip_mask);
}

void read_unit(const Section& in, std::string& unit) {
  try {
    if (in.has("unit")) unit = canonical_unit(in.text("unit"));
  } catch (const InputError& error) {
    throw InputError("{}unit: {}", in.place, error.what());
  }
}

void read(const Section& in, SecondAxis& axis) {
  read_unit(in, axis.unit);
  in.value("bins", axis.bins);
  in.value("range", axis.range);
}

void read(const Section& in, Grazing& grazing) {
  in.value("incidence_deg", grazing.incidence_deg);
  in.value("tilt_deg", grazing.tilt_deg);
  in.value("sample_orientation", grazing.sample_orientation);
}

void read(const Section& in, Binning& binning) {
  in.refuse_beside("second_axis", {"azimuth_bins", "azimuth_range", "regions", "matrix"});
  in.refuse_beside("grazing", {"regions", "matrix"});
  in.value("bins", binning.bins);
  in.value("split", binning.split);
  in.value("spacing", binning.spacing);
  in.value("radial_range", binning.radial_range);
  in.value("azimuth_range", binning.azimuth_range);
  in.value("azimuth_bins", binning.azimuth_bins);
  read_unit(in, binning.unit);
  in.section("second_axis", binning.second_axis);
  in.section("grazing", binning.grazing);
  if (!in.has("split") && has_fibre_axis(binning))
    binning.split = Split::no;  // as in pyFAI's FiberIntegrator
}

void read(const Section& in, SigmaClipConfig& clip) {
  in.value("threshold", clip.threshold);
  in.value("cycles", clip.cycles);
  in.value("chauvenet", clip.chauvenet);
}

void read(const Section& in, MedianConfig& median) {
  in.value("quantiles", median.quantiles);
}

void read(const Section& in, WindowConfig& window) {
  in.value("name", window.name);
  in.value("range", window.range);
  in.value("subtract_baseline", window.subtract_baseline);
}

void read(const Section& in, ParameterConfig& parameter) {
  in.refuse_beside("fixed", {"min", "max"});
  in.value("fixed", parameter.fixed);
  in.value("min", parameter.min);
  in.value("max", parameter.max);
}

void read(const Section& in, FitConfig& fit) {
  in.value("name", fit.name);
  in.value("model", fit.model);
  in.value("range", fit.range);
  in.section("center", fit.center);
  in.section("fwhm", fit.fwhm);
  in.section("area", fit.area);
  in.section("eta", fit.eta);
  in.value("max_qrg", fit.max_qrg);
}

void read(const Section& in, PhaseConfig& phase) {
  in.value("name", phase.name);
  in.path("cif", phase.cif);
  in.value("max_strain", phase.max_strain);
}

void read(const Section& in, BackgroundConfig& background) {
  in.refuse_beside("file", {"series"});
  background.files = in.paths("file");
  in.value("series", background.series);
  in.value("scale", background.scale);
  in.value("absolute_scale", background.absolute_scale);
  in.value("transmission", background.transmission);
  in.value("thickness", background.thickness);
  in.value("background_transmission", background.background_transmission);
}

void read(const Section& in, RejectConfig& reject) {
  in.value("test", reject.test);
  in.value("probability", reject.probability);
  in.value("range", reject.range);
}

void read(const Section& in, OutputConfig& output) {
  in.value("arrays", output.arrays);
  in.value("every", output.every);
}

void read(const Section& in, AverageConfig& average) {
  in.value("frames", average.frames);
  in.value("series", average.series);
  in.section("reject", average.reject);
}

void read(const Section& in, IntegrationConfig& integration) {
  in.refuse_beside("regions", {"matrix", "bins", "unit", "split", "radial_range", "azimuth_range",
                               "azimuth_bins", "spacing", "windows", "fits", "phases"});
  in.refuse_beside("matrix", {"bins", "split", "azimuth_range", "azimuth_bins", "spacing"});
  in.refuse_beside("sigma_clip", {"median"});
  // These are the defaults of pyFAI's sigma_clip_ng and medfilt1d_ng.
  if (in.has("sigma_clip")) integration.errors = ErrorModel::azimuthal;
  if (in.has("sigma_clip")) integration.binning.split = Split::no;
  if (in.has("median")) integration.binning.split = Split::full;
  read(in, integration.binning);
  in.value("name", integration.name);
  in.value("errors", integration.errors);
  in.value("empty", integration.empty);
  in.value("layout", integration.layout);
  in.value("poisson_floor", integration.poisson_floor);
  in.path("regions", integration.regions);
  in.path("matrix", integration.matrix);
  in.section("sigma_clip", integration.sigma_clip);
  in.section("median", integration.median);
  in.sections("windows", integration.windows);
  in.section("average", integration.average);
  in.section("write", integration.write);
  in.section("publish", integration.publish);
  in.section("background", integration.background);
  in.sections("fits", integration.fits);
  in.sections("phases", integration.phases);
  in.value("phase_range", integration.phase_range);
}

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

void read(const Section& in, BatchConfig& batch) {
  std::optional<std::uint32_t> frames;
  in.value("frames", frames);
  if (frames) batch = {.frames = *frames};
  in.value("timeout_ms", batch.timeout_ms);
  in.value("in_flight", batch.in_flight);
}

void read(const Section& in, SeriesConfig& series) {
  in.value("grace_s", series.grace_s);
  in.value("silence_s", series.silence_s);
}

void read(const Section& in, LimitsConfig& limits) {
  in.value("id_jump", limits.id_jump);
  in.value("memory_mb", limits.memory_mb);
  in.value("message_mb", limits.message_mb);
  in.value("pixels", limits.pixels);
  in.value("open_series", limits.open_series);
  in.value("matrix_entries", limits.matrix_entries);
}

void read(const Section& in, PublishConfig& publish) {
  publish.bind = parse_endpoint(in.text("bind"), true, in.place + "bind").address;
}

void read(const Section& in, WriteConfig& write) {
  in.path("directory", write.directory);
  in.value("frames", write.frames);
}

void read(const Section& in, StatsConfig& stats) {
  if (in.has("listen")) stats = parse_listen_address(in.text("listen"), in.place + "listen");
}

void read(const Section& in, SourceConfig& source) {
  in.value("name", source.name);
  in.value("type", source.type);
}

void read(const Section& in, AccessConfig& access) {
  in.path("token_file", access.token_file);
  in.path("secret_key", access.secret_key);
  access.allowed = in.paths("allowed");
}

void read(const Section& in, Config& config) {
  in.value("name", config.name);
  in.refuse_beside("devices", {"device"});
  in.section("device", config.device);
  in.sections("devices", config.devices);
  config.device = config.all_devices().front();
  in.sections("inputs", config.inputs);
  in.path("geometry", config.geometry);
  in.section("corrections", config.corrections);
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
  config.batch.sparse_frames = usual_sparse_frames;
  in.section("batch", config.batch);
  in.section("series", config.series);
  in.section("limits", config.limits);
  in.section("publish", config.publish);
  in.section("push", config.push);
  in.value("overload", config.overload);
  in.section("write", config.write);
  in.section("stats", config.stats);
  in.section("access", config.access);
  in.section("source", config.source);
  in.value("shard", config.shard);
  const Document stages = in.object.value("stages", Document::object());
  for (const auto& stage : stages.items()) config.stages[stage.key()] = stage.value().dump();
}

/// Replaces each `$ref` below `part` by what it names in `whole`, since `conform` cannot follow them.
void fill_in_references(Document& part, const Document& whole) {
  if (part.contains("$ref"))
    part = Document(whole.at(Document::json_pointer(part.at("$ref").get<std::string>().substr(1))));
  if (!part.is_object()) return;
  for (Document& member : part) fill_in_references(member, whole);
}

/// Gives the schema with the stages' own in it.
Document config_schema(const StageSchemas& stages) {
  Document schema = Document::parse(embedded("config/config.schema.json"));
  fill_in_references(schema["properties"], schema);
  for (const auto& [name, text] : stages)
    schema["properties"]["stages"]["properties"][name] = Document::parse(text);
  return schema;
}

}  // namespace

Config read_settings(std::string_view text, const std::filesystem::path& folder, const StageSchemas& stages) {
  const Document document = conform(parse_document(text), config_schema(stages));
  const std::filesystem::path absolute =
      folder.is_absolute() ? folder : std::filesystem::current_path() / folder;
  Config config;
  read(Section{document, "", absolute}, config);
  check_rules(config);
  check_is_useful(config);
  config.json = document.dump(2);
  return config;
}

}  // namespace scatterd
