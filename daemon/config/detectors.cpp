#include "daemon/config/detectors.hpp"

#include <algorithm>

#include "daemon/config/detector_rules.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/config/rules.hpp"
#include "daemon/config/section.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

/// The keys at the top that are the daemon's, and the same for all detectors and joined patterns.
constexpr std::array shared_keys{"name",  "device", "devices", "limits", "publish", "push",
                                 "stats", "access", "source",  "shard",  "values",  "write"};

Document shared_part(const Document& document) {
  Document part = Document::object();
  for (const char* key : shared_keys) {
    if (document.contains(key)) part[key] = document[key];
  }
  return part;
}

void write_into_subfolder(Document& document, const std::string& name) {
  if (!document.contains("write")) return;
  Document& directory = document["write"]["directory"];
  directory = (std::filesystem::path(directory.get<std::string>()) / name).string();
}

bool has_integration(const Document& document, const Document& name) {
  return std::ranges::any_of(document.value("integrations", Document::array()),
                             [&](const Document& integration) { return integration["name"] == name; });
}

/// The detectors' axes must be the same, so a cake's cannot follow each one's extent.
Document integration_of(const Document& joined) {
  Document integration = joined["integration"];
  if (integration.value("azimuth_bins", 0) > 0 && !integration.contains("azimuth_range"))
    integration["azimuth_range"] = {-180, 180};
  return integration;
}

Config read_plain(const Document& document, const std::filesystem::path& folder, const std::string& name) {
  Config config;
  read(Section{document, "", folder}, config);
  config.json = document.dump(2);
  config.detector = name;
  return config;
}

JoinedConfig read_joined(const Document& document, std::size_t index, const std::filesystem::path& folder) {
  const Document &given = document["joined"][index], integration = integration_of(given);
  JoinedConfig joined;
  read(Section{integration, fmt::format("joined[{}].integration.", index), folder}, joined.integration);
  for (const Document& detector : document["detectors"]) joined.detectors.push_back(detector["name"]);
  const Section in{given, "", folder};
  in.value("detectors", joined.detectors);
  in.value("timeout_s", joined.timeout_s);
  return joined;
}

/// Gives the config that a daemon for this detector alone would have.
Document detector_document(const Document& document, Document own, std::span<const JoinedConfig> joined) {
  const std::string name = own["name"];
  Document plain = document;
  for (const char* key : {"detectors", "joined", "inputs", "tomography"}) plain.erase(key);
  if (own.contains("write_frames") && !plain.contains("write"))
    throw InputError("write_frames needs \"write\"");
  if (own.contains("write_frames")) plain["write"]["frames"] = own["write_frames"];
  for (const char* key : {"name", "write_frames", "memory_share"}) own.erase(key);
  for (const auto& [key, value] : own.items()) {
    if (key == "corrections" && plain.contains(key)) {
      plain[key].update(value);
    } else {
      plain[key] = value;
    }
  }
  if (document.contains("tomography") && !plain.contains("tomography") &&
      has_integration(plain, document["tomography"]["integration"]))
    plain["tomography"] = document["tomography"];
  for (std::size_t i = 0; i < joined.size(); ++i) {
    if (std::ranges::count(joined[i].detectors, name) == 0) continue;
    Document part = integration_of(document["joined"][i]);
    if (has_integration(plain, part["name"]))
      throw InputError("an integration has the name of the joined pattern {}", joined[i].integration.name);
    for (const char* key : {"windows", "background", "fits", "phases", "phase_range", "average"})
      part.erase(key);
    plain["integrations"].push_back(part);
  }
  write_into_subfolder(plain, name);
  return plain;
}

void check_tomography_is_used(const Document& document, const Config& config) {
  if (!document.contains("tomography")) return;
  const std::string name = document["tomography"]["integration"];
  const auto has_it = [&](const Config& detector) {
    return std::ranges::count(detector.integrations, name, &IntegrationConfig::name) > 0;
  };
  if (std::ranges::none_of(config.detectors, has_it))
    throw InputError("tomography.integration names {}, which no detector or joined pattern has",
                     quoted_text(name));
}

/// Detectors' own protocols name each series themselves, so only those of one stream agree.
bool have_same_series_names(const Config& config, std::span<const std::size_t> members) {
  const auto stream_of = [&](std::size_t member) {
    for (const InputConfig& input : config.detectors[member].inputs) {
      if (input.protocol != Protocol::native) return input.endpoint.address;
    }
    return std::string();
  };
  return std::ranges::all_of(members,
                             [&](std::size_t member) { return stream_of(member) == stream_of(members[0]); });
}

}  // namespace

Config read_several_detectors(const Document& document, const std::filesystem::path& folder) {
  Document shared = shared_part(document);
  if (document.contains("inputs")) shared["inputs"] = document["inputs"];
  Config config = read_plain(shared, folder, "");
  config.json = document.dump(2);
  check_rules(config);
  for (std::size_t i = 0; i < document.value("joined", Document::array()).size(); ++i)
    config.joined.push_back(read_joined(document, i, folder));
  std::vector<std::string> names;
  for (const Document& own : document["detectors"]) names.push_back(own["name"]);
  check_names(names, config.joined);

  for (const Document& own : document["detectors"]) {
    const std::string name = own["name"];
    config.detectors.push_back(on_behalf_of(
        name, [&] { return read_plain(detector_document(document, own, config.joined), folder, name); }));
  }
  for (std::size_t i = 0; i < config.joined.size(); ++i) {
    on_behalf_of(config.joined[i].integration.name, [&] {
      check_joined(config, config.joined[i]);
      check_rules(joined_settings(config, i).config);
    });
  }
  const MemoryBudget budget(config.limits);
  for (Config& detector : config.detectors) {
    detector.limits.memory_mb = budget.detector_mb(share_of_memory(config, detector), config.joined.size());
    on_behalf_of(detector.detector, [&] {
      check_rules(detector);
      check_is_useful(detector);
    });
  }
  check_shared_inputs(config);
  check_tomography_is_used(document, config);
  return config;
}

void check_is_one_detector(const Config& config, std::string_view user) {
  if (!config.detectors.empty())
    throw InputError("{} takes the config of one detector, and this has \"detectors\"", user);
}

std::span<const Config> detectors_of(const Config& config) {
  return config.detectors.empty() ? std::span(&config, 1) : std::span(config.detectors);
}

double share_of_memory(const Config& config, const Config& detector) {
  if (config.detectors.empty()) return 1;
  const Document document = Document::parse(config.json);
  double own = 0, all = 0;
  for (const Document& given : document.at("detectors")) {
    const std::string name = given["name"];
    const double share = given.value("memory_share", 1.0);
    if (name == detector.detector) own = share;
    if (std::ranges::count(config.detectors, name, &Config::detector) > 0) all += share;
  }
  return own / all;
}

JoinedSettings joined_settings(const Config& config, std::size_t index) {
  const JoinedConfig& joined = config.joined.at(index);
  const std::string& name = joined.integration.name;
  const Document document = Document::parse(config.json);
  const Document& given = *std::ranges::find_if(
      document.at("joined"), [&](const Document& one) { return one["integration"]["name"] == name; });
  JoinedSettings settings{.timeout_s = joined.timeout_s};
  Document plain = shared_part(document);
  for (const std::string& detector : joined.detectors) {
    settings.detectors.push_back(std::ranges::find(config.detectors, detector, &Config::detector) -
                                 config.detectors.begin());
    plain["values"].push_back(lacking_value(detector));
  }
  const Config& first = config.detectors.at(settings.detectors.front());
  // Without inputs the frames come from files, and all the detectors' series get one name.
  settings.pairs_by_name = given.contains("pair_by") && !first.inputs.empty()
                               ? given["pair_by"] == "name"
                               : have_same_series_names(config, settings.detectors);

  const CorrectionsConfig& corrections = first.corrections;
  plain["corrections"] = {{"solid_angle", corrections.solid_angle},
                          {"absolute_solid_angle", corrections.solid_angle}};
  if (corrections.polarization) plain["corrections"]["polarization"] = *corrections.polarization;
  if (joined.integration.errors == ErrorModel::variance)
    plain["corrections"]["variance"] = corrections.variance;
  plain["integrations"] = Document::array({integration_of(given)});
  if (document.contains("scan")) plain["scan"] = document["scan"];
  if (document.contains("tomography") && document["tomography"]["integration"] == name)
    plain["tomography"] = document["tomography"];
  if (plain.contains("write")) plain["write"].erase("frames");
  write_into_subfolder(plain, name);

  // What has a path, or may have been changed since it was read, comes from the fields.
  Config& own = settings.config = read_plain(plain, "/", name);
  own.integrations = {joined.integration};
  own.access = config.access;
  own.publish = config.publish;
  own.push = config.push;
  own.shard = config.shard;
  own.inputs = first.inputs;  // A writer takes inputs as the sign of a daemon, whose files it recovers.
  own.write = config.write ? std::optional(WriteConfig{config.write->directory / name}) : std::nullopt;
  own.limits.memory_mb = MemoryBudget(config.limits).joined_mb(config.joined.size());
  // The detectors' ledgers have applied these limits already.
  own.limits.id_jump = own.limits.open_series = UINT64_MAX;
  return settings;
}

void set_joined_range(Config& config, std::size_t index, std::array<double, 2> radial_range) {
  IntegrationConfig& joined = config.joined.at(index).integration;
  joined.binning.radial_range = radial_range;
  for (Config& detector : config.detectors) {
    if (std::ranges::count(config.joined[index].detectors, detector.detector) == 0) continue;
    std::ranges::find(detector.integrations, joined.name, &IntegrationConfig::name)->binning.radial_range =
        radial_range;
  }
}

}  // namespace scatterd
