// Two detectors on one device, beside one alone. Frames start in ordinary memory, as they do after a socket,
// and the same number of threads submits them in both cases.
#include <fmt/core.h>

#include <cmath>
#include <future>
#include <nlohmann/json.hpp>

#include "daemon/base/parallel.hpp"
#include "daemon/series/beamline.hpp"
#include "scatterd/time.hpp"
#include "tools/scatter/bench/cases.hpp"

namespace scatterd::bench {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t checked_every = 61;  // A prime, so that each of the distinct frames gets checked.
constexpr std::array radial_range{1.0, 45.0};
constexpr double powder_steradians = 75e-6 * 75e-6 / (0.2 * 0.2);

/// Counts the done rows, and checks some. Two detectors that get the same frames give the same intensities
/// for each steradian when they are joined, with errors that are smaller by the root of 2.
class Checker final : public ResultSink {
 public:
  Checker(const Fixture& fixture, bool is_joined, std::atomic<std::uint64_t>& rows)
      : fixture_(fixture), is_joined_(is_joined), rows_(rows) {}

  void opened(const std::shared_ptr<const Series>& /*series*/) override {}
  void closed(const std::shared_ptr<const Series>& /*series*/, const SeriesEnd& /*end*/) override {}
  void reduced(const SeriesResults& results) override {
    for (const ReducedFrame& result : results.frames) {
      if (result.state != FrameState::done) continue;
      ++rows_;
      if (result.frame.id % checked_every != 0) continue;
      const auto scaled = [&](const char* array, double factor) {
        std::vector<float> numbers;
        for (const float number : results.column("q", array).cell<float>(result.row))
          numbers.push_back(static_cast<float>(is_joined_ ? number * factor : number));
        return numbers;
      };
      fixture_.check_pattern(result.frame.id, scaled("intensity", powder_steradians),
                             scaled("sigma", powder_steradians * std::sqrt(2.0)));
    }
  }

 private:
  const Fixture& fixture_;
  bool is_joined_;
  std::atomic<std::uint64_t>& rows_;
};

const Fixture& powder(const Setting& setting) {
  static const Fixture fixture(
      with_encoding(workload_named("powder"), Encoding::bslz4),
      IntegrationConfig{
          .name = "q", .binning = {.radial_range = radial_range}, .errors = ErrorModel::poisson},
      false, setting.folder);
  return fixture;
}

Config config_for(const Setting& setting, std::size_t detectors, bool is_joined) {
  const Json integration{{"name", "q"}, {"errors", "poisson"}, {"radial_range", radial_range}};
  Json json{{"geometry", powder(setting).config().geometry.value().string()},
            {"corrections", {{"polarization", 0.99}}}};
  for (std::size_t i = 0; detectors > 1 && i < detectors; ++i)
    json["detectors"][i]["name"] = fmt::format("detector_{}", i);
  if (is_joined) {
    json["joined"][0]["integration"] = integration;
  } else {
    json["integrations"][0] = integration;
  }
  Config config = parse_config(json.dump(), setting.folder);
  config.batch = setting.config.batch;
  for (Config& detector : config.detectors) detector.batch = config.batch;
  return config;
}

/// Gives each detector so many frames, and returns the seconds until all series have closed whole.
double time_series(Beamline& beamline, const Fixture& fixture, const std::string& series,
                   std::uint64_t frames) {
  const std::size_t threads =
      std::clamp<std::size_t>(usable_cores() / 4 * 2, 2, 6) / beamline.engines().size();
  const Clock::time_point start = Clock::now();
  std::vector<std::future<void>> senders;
  for (Engine& engine : beamline.engines()) {
    senders.push_back(std::async(std::launch::async, [&] {
      engine.submit(StartMessage{.series = series, .frames = frames});
      parallel_for(
          frames,
          [&](std::size_t id) {
            engine.submit(FramesMessage{series, {fixture.frame(id)}});
          },
          threads);
      engine.submit(EndMessage{series, frames});
    }));
  }
  for (std::future<void>& sender : senders) sender.get();
  for (const Beamline::Member& member : beamline.members()) {
    const std::optional<SeriesStatus> status = member.source->series(series, 600);
    if (!member.source->trouble().empty()) throw std::runtime_error(member.source->trouble());
    if (!status || status->verdict != "whole") throw std::runtime_error("a series is not whole");
  }
  return seconds_since(start);
}

/// "us" is the time for each frame of any detector.
Measurement measure(const Setting& setting, std::size_t detectors, bool is_joined) {
  const Fixture& fixture = powder(setting);
  std::atomic<std::uint64_t> rows = 0;
  Beamline beamline(
      config_for(setting, detectors, is_joined),
      [&](const std::string& name) { return std::make_unique<Checker>(fixture, name == "q", rows); },
      setting.device);
  for (Engine& engine : beamline.engines())
    engine.expect({}, fixture.format(), static_cast<std::size_t>(fixture.mean_bytes()), UINT32_MAX);
  std::uint64_t frames = Fixture::distinct_frames, all_frames = 0;
  double seconds = 0;
  // Each series tells how many frames the next needs for its time. The last is the one that counts.
  for (const auto& [series, next_seconds] :
       {std::pair{"first", setting.seconds / 4}, {"second", setting.seconds}, {"timed", 0.0}}) {
    seconds = time_series(beamline, fixture, series, frames);
    all_frames += frames;
    if (next_seconds > 0)
      frames = std::max<std::uint64_t>(Fixture::distinct_frames,
                                       std::llround(static_cast<double>(frames) * next_seconds / seconds));
  }
  beamline.finish();
  for (const Beamline::Member& member : beamline.members()) {
    if (!member.source->trouble().empty()) throw std::runtime_error(member.source->trouble());
  }
  if (rows != all_frames * beamline.members().size()) throw std::runtime_error("a sink did not get all rows");
  return {{{"us", 1e6 * seconds / static_cast<double>(frames * detectors)}, {"bytes", fixture.mean_bytes()}},
          beamline.members().back().source->status().profile};
}

const OwnCase one("detectors-1", "", [](const Setting& setting) { return measure(setting, 1, false); });
const OwnCase two("detectors-2", "", [](const Setting& setting) { return measure(setting, 2, false); });
const OwnCase joined("detectors-joined", "",
                     [](const Setting& setting) { return measure(setting, 2, true); });

}  // namespace
}  // namespace scatterd::bench
