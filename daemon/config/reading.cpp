#include "daemon/config/reading.hpp"

#include "daemon/base/embedded.hpp"
#include "daemon/config/address.hpp"
#include "daemon/config/detectors.hpp"
#include "daemon/config/rules.hpp"
#include "daemon/config/section.hpp"
#include "proto/names.hpp"

namespace scatterd {

NLOHMANN_JSON_SERIALIZE_ENUM(DeviceType, {{DeviceType::automatic, "auto"},
                                          {DeviceType::gpu, "gpu"},
                                          {DeviceType::cpu, "cpu"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Overload, {{Overload::wait, "wait"}, {Overload::shed, "shed"}})

inline namespace {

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

/// Replaces each `$ref` below `part` by what it names in `whole`, since `conform` cannot follow them.
void fill_in_references(Document& part, const Document& whole) {
  if (part.contains("$ref"))
    part = Document(whole.at(Document::json_pointer(part.at("$ref").get<std::string>().substr(1))));
  if (!part.is_object()) return;
  for (Document& member : part) fill_in_references(member, whole);
}

}  // namespace

Document config_schema(const StageSchemas& stages) {
  Document schema = Document::parse(embedded("config/config.schema.json"));
  fill_in_references(schema["properties"], schema);
  for (const auto& [name, text] : stages)
    schema["properties"]["stages"]["properties"][name] = Document::parse(text);
  return schema;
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
  read_stages(in, config);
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
}

Config read_settings(std::string_view text, const std::filesystem::path& folder, const StageSchemas& stages) {
  const Document document = conform(parse_document(text), config_schema(stages));
  const std::filesystem::path absolute =
      folder.is_absolute() ? folder : std::filesystem::current_path() / folder;
  if (document.contains("detectors")) return read_several_detectors(document, absolute);
  if (document.contains("joined")) throw InputError("joined needs \"detectors\"");
  Config config;
  read(Section{document, "", absolute}, config);
  check_rules(config);
  check_is_useful(config);
  config.json = document.dump(2);
  return config;
}

}  // namespace scatterd
