// Made-up results for the tests of the sinks, in which every number tells where it belongs.
#pragma once

#include <numeric>

#include "scatterd/sink.hpp"

namespace scatterd::test {

inline float pattern_value(std::uint64_t id, std::size_t array, std::size_t bin) {
  return static_cast<float>(id % 1000 * 10000 + array * 1000 + bin % 1000);
}

inline std::vector<std::uint32_t> event_pixels(std::uint64_t id, std::size_t scale) {
  std::vector<std::uint32_t> pixels(id % 5 * scale);
  std::iota(pixels.begin(), pixels.end(), static_cast<std::uint32_t>(id));
  return pixels;
}

inline std::shared_ptr<Series> series_named(std::string name, Announcement announcement = {}) {
  auto series = std::make_shared<Series>();
  series->name = std::move(name);
  series->announcement = std::move(announcement);
  return series;
}

/// A config with the integration "q", events and the value "angle", and deliveries that suit it.
struct Results {
  Config config;
  std::size_t event_scale = 3;

  explicit Results(std::uint32_t bins = 7) {
    config.integrations = {{.name = "q", .binning = {.bins = bins}, .errors = ErrorModel::poisson}};
    config.events = EventsConfig{};
    config.values = {"angle"};
  }

  /// Counts are the pixels' indices again, the time is the id plus a half, and the angle twice the id.
  SeriesResults done(std::shared_ptr<const Series> series, const std::vector<std::uint64_t>& ids) const {
    struct Memory {
      std::vector<float> patterns;
      std::vector<std::vector<std::uint32_t>> events;
    };
    const Binning& binning = config.integrations[0].binning;
    const PatternAxes axes{config.integrations[0], std::vector(binning.bins, 0.25),
                           std::vector(binning.azimuth_bins, 90.0)};
    const auto memory = std::make_shared<Memory>();
    SeriesResults results{.series = std::move(series), .memory = memory};
    results.description =
        std::make_shared<ReductionInfo>(ReductionInfo{{30, 40}, {axes}, 1e-10, "a PONI text"});
    for (const std::uint64_t id : ids) {
      for (std::size_t i = 0; i < usual_arrays * axes.bins(); ++i) {
        memory->patterns.push_back(pattern_value(id, i / axes.bins(), i % axes.bins()));
      }
      const auto& events = memory->events.emplace_back(event_pixels(id, event_scale));
      const auto number = static_cast<double>(id);
      const Frame frame{.id = id, .format = {{30, 40}}, .time = number + 0.5, .values = {2 * number}};
      results.frames.push_back({frame, FrameState::done, results.frames.size(), events, events});
    }
    results.patterns = {{memory->patterns.data(), axes.bins()}};
    return results;
  }

  static SeriesResults failed(std::shared_ptr<const Series> series, std::uint64_t id, FrameState state) {
    return {std::move(series), {{Frame{.id = id}, state}}};
  }
};

}  // namespace scatterd::test
