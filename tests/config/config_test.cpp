#include "scatterd/config.hpp"

#include <catch2/catch.hpp>

#include "daemon/base/embedded.hpp"
#include "daemon/config/document.hpp"
#include "scatterd/errors.hpp"
#include "tests/support/scratch.hpp"

namespace scatterd {
namespace {

using Catch::Contains;

/// A config that computes something, with `keys` added.
std::string with_events(const std::string& keys) {
  return R"({"events": {}, )" + keys + "}";
}

std::string with_integration(const std::string& keys) {
  return R"({"integrations": [{"name": "first"}, {)" + keys + "}]}";
}

TEST_CASE("every config key reaches its field") {
  const Config config = parse_config(R"({
    "name": "waxs", "device": {"type": "gpu", "name": "H100", "platform": 1, "index": 2, "timeout_s": 9},
    "inputs": [{"protocol": "stream_v2", "connect": "tcp://eiger:31001", "channel": "high"},
               {"protocol": "stream_v2", "bind": "ipc:///run/in", "channel": "high"}],
    "geometry": "a.poni",
    "corrections": {"mask": "m.h5::/a/b", "dark": "/d.npy", "flat": "f.edf", "solid_angle": false,
      "polarization": -0.5, "dummy": -2, "delta_dummy": 1.5, "invalid_markers": false, "detector_flat": true},
    "integrations": [{"name": "cake", "bins": 1e2, "unit": "2th_deg", "split": "full", "errors": "poisson",
      "empty": -1, "radial_range": [1, 2], "azimuth_range": [170, -170], "azimuth_bins": 36}],
    "events": {"threshold": 2.5, "max_fill": 0.5}, "values": ["BL:m1.RBV"],
    "batch": {"frames": 7, "timeout_ms": 0.5, "in_flight": 4}, "series": {"grace_s": 3, "silence_s": 4},
    "limits": {"id_jump": 5, "memory_mb": 60, "message_mb": 7, "pixels": 8, "open_series": 9, "matrix_entries": 10},
    "publish": {"bind": "tcp://localhost:5556"}, "write": {"directory": "out", "frames": true},
    "stats": {"listen": "[::1]:81"}})",
                                     "/home");
  CHECK(config.name == "waxs");
  const DeviceConfig& device = config.device;
  CHECK((device.type == DeviceType::gpu && device.name == "H100" && device.timeout_s == 9));
  CHECK((device.platform == 1U && device.index == 2U));
  REQUIRE(config.inputs.size() == 2);
  CHECK((config.inputs[0].protocol == Protocol::stream_v2 && config.inputs[0].channel == "high"));
  CHECK((config.inputs[0].endpoint.address == "tcp://eiger:31001" && !config.inputs[0].endpoint.bind));
  CHECK((config.inputs[1].endpoint.address == "ipc:///run/in" && config.inputs[1].endpoint.bind));
  CHECK(config.geometry == "/home/a.poni");
  const CorrectionsConfig& fix = config.corrections;
  CHECK((fix.mask == "/home/m.h5::/a/b" && fix.dark == "/d.npy" && fix.flat == "/home/f.edf"));
  CHECK((!fix.solid_angle && !fix.invalid_markers && fix.detector_flat));
  CHECK((fix.polarization == -0.5 && fix.dummy == -2 && fix.delta_dummy == 1.5));
  const IntegrationConfig& cake = config.integrations.at(0);
  CHECK((cake.name == "cake" && cake.errors == ErrorModel::poisson && cake.empty == -1));
  CHECK((cake.binning.bins == 100 && cake.binning.azimuth_bins == 36));
  CHECK((cake.binning.unit == "2th_deg" && cake.binning.split == Split::full));
  CHECK(cake.binning.radial_range == std::array{1.0, 2.0});
  CHECK(cake.binning.azimuth_range == std::array{170.0, -170.0});
  CHECK((config.events && config.events->threshold == 2.5 && config.events->max_fill == 0.5));
  CHECK(config.values == std::vector<std::string>{"BL:m1.RBV"});
  CHECK((config.batch.frames == 7 && config.batch.timeout_ms == 0.5 && config.batch.in_flight == 4U));
  CHECK((config.series.grace_s == 3 && config.series.silence_s == 4));
  const LimitsConfig& limits = config.limits;
  CHECK((limits.id_jump == 5 && limits.memory_mb == 60 && limits.message_mb == 7));
  CHECK((limits.pixels == 8 && limits.open_series == 9 && limits.matrix_entries == 10));
  CHECK((config.publish && config.publish->bind == "tcp://127.0.0.1:5556"));
  CHECK((config.write && config.write->directory == "/home/out" && config.write->frames));
  CHECK((config.stats && config.stats->host == "::1" && config.stats->port == 81));
  CHECK(parse_config(config.json, "/home").json == config.json);
}

TEST_CASE("the schema's defaults are those of the fields") {
  const Document schema = Document::parse(embedded("config/config.schema.json"))["properties"];
  const auto stated = [&](const char* section, const char* key) {
    const Document& object = schema.at(section);
    return object.value("items", object).at("properties").at(key).at("default");
  };
  const Config config;
  const LimitsConfig& limits = config.limits;
  const std::vector<std::tuple<const char*, const char*, Document>> defaults{
      {"device", "timeout_s", config.device.timeout_s},
      {"corrections", "solid_angle", config.corrections.solid_angle},
      {"corrections", "invalid_markers", config.corrections.invalid_markers},
      {"corrections", "detector_flat", config.corrections.detector_flat},
      {"integrations", "bins", Binning().bins},
      {"integrations", "unit", Binning().unit},
      {"integrations", "empty", IntegrationConfig().empty},
      {"events", "threshold", EventsConfig().threshold},
      {"batch", "frames", config.batch.frames},
      {"batch", "timeout_ms", config.batch.timeout_ms},
      {"series", "grace_s", config.series.grace_s},
      {"series", "silence_s", config.series.silence_s},
      {"limits", "id_jump", limits.id_jump},
      {"limits", "memory_mb", limits.memory_mb},
      {"limits", "message_mb", limits.message_mb},
      {"limits", "pixels", limits.pixels},
      {"limits", "open_series", limits.open_series},
      {"limits", "matrix_entries", limits.matrix_entries},
      {"stats", "listen", fmt::format("{}:{}", StatsConfig().host, StatsConfig().port)},
  };
  for (const auto& [section, key, value] : defaults) {
    INFO(key);
    CHECK((stated(section, key) == value));
  }
}

TEST_CASE("a config as people save it equals the clean one") {
  const test::Scratch scratch;
  const std::string clean = R"({"name": "a#b//c", "integrations": [{"name": "Q", "split": "no"}]})";
  const std::string typed =
      "# it's \"ours\"\r\n{\t\"Name\": \"a#b//c\", // who\r\n/* # */ \"geometry\": null,\r\n"
      "\"INTEGRATIONS\": [{\"name\": \"Q\", \"Split\": \"No\"}]}\r\n\r\n";
  std::string wide = "\xFF\xFE";
  for (const char c : typed) wide += {c, '\0'};
  for (const std::string& text : {typed, "\xEF\xBB\xBF" + typed, wide}) {
    CHECK(read_config(scratch.write("config.json", text)).json == parse_config(clean, "/").json);
  }
  const Config config = parse_config(with_integration(R"("name": "q", "unit": "Q_a^-1")"), "/");
  CHECK(config.integrations[1].binning.unit == "q_A^-1");
}

TEST_CASE("paths are absolute even if the config's own is not") {
  CHECK(parse_config(with_events(R"("geometry": "a.poni")"), "").geometry ==
        std::filesystem::current_path() / "a.poni");
}

TEST_CASE("a bad config is refused, naming the cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{\n  \"name\": \"a\"\n  \"events\": {}}", "line 3, column 10"},
      {"", "line 1, column 1"},
      {"[]", "the config must be an object"},
      {"{}", "nothing to compute"},
      {std::string(100000, '['), "nested deeper than 32"},
      {std::string(2000000, ' '), "longer than"},
      {with_events(R"("batch": {"frames": 1e999})"), "number overflow"},
      {with_events(R"("geomtry": "a")"), R"("geomtry"; the nearest known key is "geometry")"},
      {with_events(R"("batch": {"timeout": 1})"), R"(the nearest known key is "timeout_ms")"},
      {with_events(R"("Events": {})"), R"(the config has the key "Events" twice)"},
      {with_integration(R"("name": "q", "bin": 5)"), R"(integrations[1] has the unknown key "bin")"},
      {with_integration(R"("bins": 1, "bins": 2)"), R"(integrations[1] has the key "bins" twice)"},
      {with_integration(R"("bins": 1)"), R"(integrations[1] needs the key "name")"},
      {with_integration(R"("name": "q", "bins": 0)"), "integrations[1].bins must be at least 1, not 0"},
      {with_integration(R"("name": "q", "bins": 1.5)"), "bins must be a whole number"},
      {with_integration(R"("name": "q", "bins": "10")"), R"(bins must be a whole number, not "10")"},
      {with_integration(R"("name": "q", "bins": 4294967297)"), "bins must be at most"},
      {with_integration(R"("name": "q", "bins": 10000, "azimuth_bins": 10000)"), "bins times azimuth_bins"},
      {with_integration(R"("name": "q", "unit": "miles")"), "integrations[1].unit: "},
      {with_integration(R"("name": "q", "split": "half")"), "one of no, bbox, full"},
      {with_integration(R"("name": "q", "radial_range": [2, 1])"), "radial_range must go from low to high"},
      {with_integration(R"("name": "q", "radial_range": [2])"), "must be a list of 2, not a list of 1"},
      {with_integration(R"("name": "q", "azimuth_range": [5, 5])"), "azimuth_range must span"},
      {with_integration(R"("name": "q", "azimuth_range": [-200, 200])"), "azimuth_range must span"},
      {with_integration(R"("name": "first")"), "an earlier one has that name"},
      {with_integration(R"("name": "ledger")"), "result files use that name"},
      {with_integration(R"("name": "a/b")"), "a slash"},
      {with_integration(R"("name": ".")"), "for a path"},
      {with_integration(R"("name": "")"), "must not be empty"},
      {with_events(R"("values": ["a", "time"])"), R"(values[1] cannot be "time")"},
      {with_events(R"("values": ["a\u0000"])"), "control characters"},
      {R"({"events": {"threshold": 0}})", "events.threshold must be above 0"},
      {with_events(R"("corrections": {"solid_angle": "yes"})"), "true or false"},
      {with_events(R"("corrections": {"delta_dummy": 1})"), "needs corrections.dummy"},
      {with_events(R"("inputs": [{}])"), "exactly one of inputs[0].connect and inputs[0].bind"},
      {with_events(R"("inputs": [{"connect": "host:1"}])"), "inputs[0].connect must be tcp://HOST:PORT"},
      {with_events(R"("inputs": [{"connect": "tcp://*:1"}])"), "* is for bind"},
      {with_events(R"("inputs": [{"bind": "ipc://a"}, {"bind": "ipc://a"}])"), "an earlier input"},
      {with_events(R"("inputs": [{"bind": "ipc://a", "channel": "a"}])"), "only for the protocol stream_v2"},
      {with_events(
           R"("inputs": [{"bind": "ipc://a", "protocol": "stream_v2"}, {"bind": "ipc://b", "protocol": "stream_v1"}])"),
       "inputs[1].protocol differs"},
      {with_events(R"("inputs": [{"bind": "ipc://a"}], "publish": {"bind": "ipc://a"})"), "of an input"},
      {with_events(R"("stats": {"listen": "127.0.0.1:65536"})"), "stats.listen must be HOST:PORT"},
      {R"({"inputs": [{"bind": "ipc://a"}], "integrations": [{"name": "q"}]})", R"(need "geometry")"},
  };
  for (const auto& [text, cause] : cases) {
    INFO(text.substr(0, 200));
    CHECK_THROWS_WITH(parse_config(text, "/"), Contains(cause));
    CHECK_THROWS_AS(parse_config(text, "/"), InputError);
  }
  const test::Scratch scratch;
  CHECK_THROWS_WITH(read_config(scratch.write("mine.json", "{")), Contains("mine.json: broken JSON"));
}

TEST_CASE("a detector's stream needs no geometry") {
  const std::string text =
      R"({"inputs": [{"bind": "ipc://a", "protocol": "Stream_V1"}], "integrations": [{"name": "q"}]})";
  CHECK(parse_config(text, "/").inputs.at(0).protocol == Protocol::stream_v1);
}

}  // namespace
}  // namespace scatterd
