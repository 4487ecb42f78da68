#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "daemon/base/opencl/device.hpp"
#include "daemon/service/profile_table.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/bench/cases.hpp"
#include "tools/scatter/device_argument.hpp"

namespace scatterd::bench {
namespace {

struct Arguments {
  std::vector<std::string> cases;
  DeviceArgument device;
  double seconds = 2;
  std::uint64_t rounds = 1;
  std::optional<std::uint64_t> batch, in_flight;
  std::string json;
  bool profile = false, tune = false;
};

enum Outputs : std::uint8_t { patterns = 1, events = 2, csr = 4, clipped = 8, cake = 16 };

std::optional<IntegrationConfig> integration_for(int outputs) {
  if ((outputs & patterns) == 0) return std::nullopt;
  IntegrationConfig integration{.name = "q", .errors = ErrorModel::poisson};
  if ((outputs & csr) != 0) integration.layout = MatrixLayout::csr;
  if ((outputs & cake) != 0) integration.binning.azimuth_bins = 360;
  if ((outputs & clipped) != 0) {
    integration.binning.split = Split::no;
    integration.errors = ErrorModel::hybrid;
    integration.sigma_clip.emplace();
  }
  return integration;
}

struct Case {
  const char* name;
  const char* workload;
  Encoding encoding;
  int outputs;
  const char* limit;
  Measurement (*measure)(const Fixture&, const Setting&);
  BatchConfig batch{.sparse_frames = usual_sparse_frames};
};

template <std::size_t inputs>
Measurement over_tcp(const Fixture& fixture, const Setting& setting) {
  return measure_daemon(fixture, setting, inputs);
}

template <std::size_t frames>
Measurement lists_of(const Fixture& fixture, const Setting& setting) {
  return measure_pixel_lists(fixture, setting, frames);
}

Measurement intensity_alone(const Fixture& fixture, const Setting& setting) {
  Setting narrowed = setting;
  narrowed.cake_arrays = arrays_named({"intensity"});
  return measure_pipeline(fixture, narrowed);
}

Measurement at_500_hz(const Fixture& fixture, const Setting& setting) {
  return measure_latency(fixture, setting, 500);
}

// Cases that share a fixture are adjacent, since only the latest fixture is kept.
constexpr std::array<Case, 22> cases{{
    {"byte-offset", "powder", Encoding::byte_offset, patterns, "bare upload", measure_pipeline},
    {"integration", "powder", Encoding::byte_offset, patterns, "reading once", measure_integration},
    {"tcp-1", "powder", Encoding::byte_offset, patterns, "bare receiver", over_tcp<1>},
    {"tcp-4", "powder", Encoding::byte_offset, patterns, "bare receiver", over_tcp<4>},
    {"latency", "powder", Encoding::byte_offset, patterns, "", at_500_hz, {.timeout_ms = 0}},
    {"expression", "powder", Encoding::byte_offset, patterns, "device copy", measure_expression},
    {"matrix", "powder", Encoding::byte_offset, patterns, "", measure_matrix},
    {"integration-csr", "powder", Encoding::byte_offset, patterns | csr, "reading once", measure_integration},
    {"sigma-clip", "powder", Encoding::byte_offset, patterns | clipped, "reading once", measure_integration},
    {"cake", "powder", Encoding::byte_offset, patterns | cake, "bare upload", measure_pipeline},
    {"cake-intensity", "powder", Encoding::byte_offset, patterns | cake, "bare upload", intensity_alone},
    {"bslz4", "powder", Encoding::bslz4, patterns, "bare upload", measure_pipeline},
    {"sparse", "sparse", Encoding::bslz4, patterns | events, "bare upload", measure_pipeline},
    {"sparse-tcp-1", "sparse", Encoding::bslz4, patterns | events, "bare receiver", over_tcp<1>},
    {"sparse-tcp-4", "sparse", Encoding::bslz4, patterns | events, "bare receiver", over_tcp<4>},
    {"sparse-patterns", "sparse", Encoding::bslz4, patterns, "bare upload", measure_pipeline},
    {"sparse-events", "sparse", Encoding::bslz4, events, "bare upload", measure_pipeline},
    {"small", "small", Encoding::bslz4, events, "bare receiver", over_tcp<1>, {.frames = 256}},
    {"lists", "xpcs", Encoding::raw, events, "bare upload", lists_of<3000>},
    {"lists-long", "xpcs", Encoding::raw, events, "bare upload", lists_of<30000>},
    {"live-g2", "xpcs", Encoding::raw, events, "events alone", measure_live_g2},
    {"byte-offset-16m", "powder16m", Encoding::byte_offset, patterns, "bare upload", measure_pipeline},
}};

std::map<std::string, const OwnCase*>& own_cases() {
  static std::map<std::string, const OwnCase*> all;
  return all;
}

class TemporaryFolder {
 public:
  TemporaryFolder() : name_(std::filesystem::temp_directory_path() / "scatter-bench-XXXXXX") {
    if (mkdtemp(name_.data()) == nullptr) throw InputError("cannot make {}; set TMPDIR", name_);
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(name_, ignored);
  }
  std::filesystem::path path() const { return name_; }

 private:
  std::string name_;
};

void print(const char* name, const char* limit, const Measurement& measurement, bool with_profile) {
  const auto& figures = measurement.figures;
  const double us = figures.at("us");
  fmt::print("{:16}{:10.1f} us{:9.0f} frames/s{:8.3f} MB{:7.2f} GB/s", name, us, 1e6 / us,
             figures.at("bytes") / 1e6, figures.at("bytes") / us / 1e3);
  if (figures.contains("limit_us")) {
    fmt::print("   {}: {:.1f} us ({:.0f}% of its rate)", limit, figures.at("limit_us"),
               100 * figures.at("limit_us") / us);
  } else if (figures.contains("median_ms")) {
    fmt::print("   median {:.2f} ms, p99 {:.2f} ms, max {:.2f} ms", figures.at("median_ms"),
               figures.at("p99_ms"), figures.at("max_ms"));
  }
  if (figures.at("least") < figures.at("most"))
    fmt::print("   from {:.1f} to {:.1f} us", figures.at("least"), figures.at("most"));
  fmt::print("\n{}", with_profile ? profile_table(measurement.profile) + "\n" : "");
  std::fflush(stdout);
}

BatchConfig batch_for(const BatchConfig& usual, const Arguments& given) {
  BatchConfig batch = usual;
  if (given.batch) batch = {static_cast<std::uint32_t>(*given.batch), usual.timeout_ms};
  if (given.in_flight) batch.in_flight = *given.in_flight;
  return batch;
}

/// Gives the median of each figure, the range of "us" as "least" and "most", and the last profile.
Measurement measure_in_rounds(const std::function<Measurement()>& measure, std::uint64_t rounds) {
  std::map<std::string, std::vector<double>> all;
  Measurement summary;
  for (std::uint64_t round = 0; round < rounds; ++round) {
    summary = measure();
    for (const auto& [name, figure] : summary.figures) all[name].push_back(figure);
  }
  for (auto& [name, figures] : all) {
    std::ranges::sort(figures);
    summary.figures[name] = (figures[(rounds - 1) / 2] + figures[rounds / 2]) / 2;
  }
  summary.figures["least"] = all.at("us").front();
  summary.figures["most"] = all.at("us").back();
  return summary;
}

int run(const Arguments& given) {
  if (!(given.seconds > 0 && given.seconds <= 3600))
    throw InputError("--seconds must be above 0 and at most 3600");
  if (given.rounds - 1 >= 100) throw InputError("--rounds must be from 1 to 100");
  if (given.batch.value_or(1) - 1 >= 4096) throw InputError("--batch must be from 1 to 4096");
  if (given.in_flight.value_or(1) - 1 >= 16) throw InputError("--in-flight must be from 1 to 16");
  const DeviceConfig choice = given.device.config();
  const TemporaryFolder folder;
  if (given.tune) {
    tune(choice, folder.path(), given.seconds / 4);
    return 0;
  }

  const auto device = std::make_shared<Device>(choice);
  const DeviceStatus& status = device->info().status;
  fmt::print("Device: {} ({}, {}); times and sizes are for one frame\n", status.name, status.type,
             status.platform);
  nlohmann::json report{{"device", status.name}, {"type", status.type}};
  const auto is_chosen = [&](const std::string& name) {
    return given.cases.empty() || std::ranges::count(given.cases, name) > 0;
  };
  const auto setting_for = [&](Config config, const BatchConfig& batch) {
    config.batch = batch_for(batch, given);
    return Setting{device, std::move(config), given.seconds, folder.path()};
  };
  const auto record = [&](const char* name, const char* limit, const Measurement& measurement) {
    print(name, limit, measurement, given.profile);
    report["cases"][name] = measurement.figures;
  };
  std::optional<Fixture> fixture;
  const Case* made_for = nullptr;
  for (const Case& which : cases) {
    if (!is_chosen(which.name)) continue;
    if (made_for == nullptr || std::string_view(made_for->workload) != which.workload ||
        made_for->encoding != which.encoding || made_for->outputs != which.outputs) {
      fixture.emplace(with_encoding(workload_named(which.workload), which.encoding),
                      integration_for(which.outputs), (which.outputs & events) != 0, folder.path());
      made_for = &which;
    }
    const Setting setting = setting_for(fixture.value().config(), which.batch);
    Measurement measurement =
        measure_in_rounds([&] { return which.measure(fixture.value(), setting); }, given.rounds);
    measurement.figures["bytes"] = fixture.value().mean_bytes();
    record(which.name, which.limit, measurement);
  }
  fixture.reset();
  for (const auto& entry : own_cases()) {
    const OwnCase& which = *entry.second;
    if (!is_chosen(which.name)) continue;
    const Setting setting = setting_for({}, {.sparse_frames = usual_sparse_frames});
    record(which.name, which.limit, measure_in_rounds([&] { return which.measure(setting); }, given.rounds));
  }
  if (!given.json.empty() && !(std::ofstream(given.json) << report.dump(2) << '\n' << std::flush)) {
    throw InputError("cannot write {}", given.json);
  }
  return 0;
}

Command make() {
  const auto given = std::make_shared<Arguments>();
  std::vector<std::string> names(cases.size());
  std::ranges::transform(cases, names.begin(), &Case::name);
  for (const auto& entry : own_cases()) names.push_back(entry.first);
  return {{{"CASE", &given->cases, "What to measure (default: all)", false, names},
           given->device.argument(),
           {"--seconds", &given->seconds, "How long to time each case"},
           {"--rounds", &given->rounds, "How often to measure each case; the median is shown"},
           {"--batch", &given->batch, "Frames in a batch"},
           {"--in-flight", &given->in_flight, "Batches on the device at once"},
           {"--profile", &given->profile, "Show where each case's time goes"},
           {"--json", &given->json, "Write the figures to this file too"},
           {"--tune", &given->tune,
            "Instead: find the best kernel sizes for the device, and keep them for later runs"}},
          [given] { return run(*given); }};
}

const Subcommand bench("bench", "Measure this machine's speed beside its limits, or tune the kernels", make);

}  // namespace

OwnCase::OwnCase(const char* its_name, const char* its_limit,
                 Measurement (*its_measure)(const Setting&)) noexcept
    : name(its_name), limit(its_limit), measure(its_measure) {
  own_cases()[name] = this;
}

}  // namespace scatterd::bench
