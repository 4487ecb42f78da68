// Made-up results for the tests of the sinks, in which every number tells where it belongs.
#pragma once

#include <numeric>

#include "daemon/stages/events/events_stage.hpp"
#include "daemon/stages/integrate/integrate_stage.hpp"
#include "daemon/stages/route.hpp"

namespace scatterd::test {

inline float pattern_value(std::uint64_t id, std::size_t array, std::size_t bin) {
  return static_cast<float>(id % 1000 * 10000 + array * 1000 + bin % 1000);
}

inline std::vector<std::uint32_t> event_pixels(std::uint64_t id, std::size_t scale) {
  std::vector<std::uint32_t> pixels(id % 5 * scale);
  std::iota(pixels.begin(), pixels.end(), static_cast<std::uint32_t>(id));
  return pixels;
}

/// A config with the integration "q", events and the value "angle", and results that suit it.
struct Results {
  Config config;
  std::size_t event_scale = 3;

  explicit Results(std::uint32_t bins = 7) {
    config.integrations = {{.name = "q", .binning = {.bins = bins}, .errors = ErrorModel::poisson}};
    config.events = EventsConfig{};
    config.values = {"angle"};
  }

  std::shared_ptr<Series> series_named(std::string name, Announcement announcement = {}) const {
    auto series = std::make_shared<Series>();
    series->name = std::move(name);
    series->announcement = std::move(announcement);
    series->config = std::make_shared<Config>(config);
    return series;
  }

  /// Counts are the pixels' indices again, the time is the id plus a half, and the angle twice the id. The
  /// events of ids that are a multiple of 5 were left out. A window's area is the id plus 100.
  SeriesResults done(std::shared_ptr<const Series> series, const std::vector<std::uint64_t>& ids,
                     Dtype dtype = Dtype::int32) const {
    struct Memory {
      std::vector<float> patterns;
      std::vector<std::uint8_t> left_out;
      std::vector<std::uint64_t> offsets{0};
      std::vector<std::uint32_t> events;
      std::vector<double> areas;
    };
    const IntegrationConfig& integration = config.integrations[0];
    const PatternAxes axes{integration, std::vector(integration.binning.bins, 0.25),
                           std::vector(integration.binning.azimuth_bins, 90.0)};
    auto description = std::make_shared<ReductionInfo>(ReductionInfo{{30, 40}, {axes}, 1e-10, "a PONI text"});
    std::vector<ColumnGroup>& groups =
        description->columns[dtype] = {pattern_columns(axes), event_columns(dtype)};
    if (!integration.windows.empty())
      groups.push_back({.name = "values", .columns = Route(config).values, .topic = Topic::values});

    const auto memory = std::make_shared<Memory>();
    SeriesResults results{.series = std::move(series), .description = description, .memory = memory};
    for (const std::uint64_t id : ids) {
      for (std::size_t i = 0; i < usual_arrays * axes.bins(); ++i)
        memory->patterns.push_back(pattern_value(id, i / axes.bins(), i % axes.bins()));
      std::ranges::copy(event_pixels(id, event_scale), std::back_inserter(memory->events));
      memory->offsets.push_back(memory->events.size());
      memory->left_out.push_back(id % 5 == 0 ? 1 : 0);
      const auto number = static_cast<double>(id);
      memory->areas.push_back(number + 100);
      const Frame frame{.id = id, .format = {{30, 40}, dtype}, .time = number + 0.5, .values = {2 * number}};
      results.frames.push_back({frame, FrameState::done, results.frames.size()});
    }
    const auto data = []<class T>(const std::vector<T>& numbers) {
      return bytes_of(std::span(numbers)).data();
    };
    results.groups = {{&groups[0], data(memory->patterns)},
                      {&groups[1],
                       data(memory->left_out),
                       memory->offsets.data(),
                       {data(memory->events), data(memory->events)}}};
    if (groups.size() > 2) results.groups.push_back({&groups[2], data(memory->areas)});
    return results;
  }

  static SeriesResults failed(std::shared_ptr<const Series> series, std::uint64_t id, FrameState state) {
    return {std::move(series), {{Frame{.id = id}, state}}};
  }
};

}  // namespace scatterd::test
