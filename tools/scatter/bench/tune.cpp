// The stages' sizes do not bear on each other, so each trial, which costs a compilation, varies them all at
// once and takes each stage's own time from the profile.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <limits>

#include "daemon/base/cache.hpp"
#include "daemon/base/log.hpp"
#include "daemon/base/opencl/device.hpp"
#include "tools/scatter/bench/cases.hpp"

namespace scatterd::bench {
namespace {

using Sizes = std::vector<std::uint32_t>;

struct Stage {
  std::string kernels;  ///< The prefix of its kernels' names.
  std::vector<std::uint32_t Tuning::*> fields;
  std::vector<Sizes> candidates;
  double best_us = std::numeric_limits<double>::infinity();
};

std::vector<Stage> stages_for(const DeviceInfo& device) {
  using T = Tuning;
  const bool cpu = device.is_cpu();
  const auto either = [&](const std::vector<Sizes>& gpu, const std::vector<Sizes>& other) {
    return cpu ? other : gpu;
  };
  return {
      {"offset_",
       {&T::offset_lanes, &T::offset_chunk},
       either({{64, 16}, {128, 16}, {128, 32}, {32, 32}, {32, 64}}, {{1, 8192}, {1, 131072}})},
      {"lz4_", {&T::lz4_lanes}, either({{64}}, {})},
      cpu ? Stage{"integrate_",
                  {&T::tile_width, &T::tile_height, &T::group_frames, &T::vector},
                  {{128, 8, 16, 16}, {256, 16, 16, 16}, {512, 8, 16, 16}, {1024, 4, 16, 16}, {256, 8, 8, 8}}}
          : Stage{"integrate_",
                  {&T::ell_lanes, &T::ell_depth, &T::ell_quads, &T::ell_rows, &T::registers},
                  {{256, 16, 2, 16, 0},
                   {128, 16, 2, 16, 0},
                   {256, 16, 2, 32, 80},
                   {256, 8, 1, 16, 0},
                   {128, 16, 2, 16, 80},
                   {128, 8, 1, 8, 0},
                   {64, 16, 2, 8, 0}}},
      {"event_",
       {&T::event_lanes, &T::event_words},
       either({{128, 2}, {256, 4}, {128, 8}, {256, 1}, {64, 4}}, {{1, 256}, {1, 4096}})}};
}

/// Gives the time for each frame of the kernels whose names start with `kernels`, summed over the
/// measurements.
double time_of(const std::string& kernels, const std::vector<Measurement>& measurements) {
  double us = 0;
  for (const Measurement& measurement : measurements) {
    for (const Profile::Summary& row : measurement.profile) {
      if (row.stage.starts_with(kernels)) us += 1e3 * row.median / measurement.figures.at("batch_frames");
    }
  }
  return us;
}

std::string sizes_of(const Stage& stage, const Tuning& tuning) {
  std::string text;
  for (const TuningField& field : tuning_fields()) {
    if (std::ranges::count(stage.fields, field.member) > 0)
      text += fmt::format(" {}={}", field.name, tuning.*field.member);
  }
  return text;
}

std::vector<Measurement> try_tuning(const DeviceInfo& info, const Tuning& tuning,
                                    const std::vector<Fixture>& fixtures, double seconds) {
  const auto device = std::make_shared<Device>(info, tuning);
  std::vector<Measurement> measurements;
  for (const Fixture& fixture : fixtures) {
    Setting setting{device, fixture.config(), seconds};
    setting.config.batch.in_flight = 1;  // Kernels of several batches would overlap, and distort the times.
    measurements.push_back(measure_pipeline(fixture, setting));
  }
  return measurements;
}

}  // namespace

void tune(const DeviceConfig& config, const std::filesystem::path& folder, double seconds) {
  const DeviceInfo info = choose_device(list_devices(), config);
  fmt::print("Tuning for {}; times are us a frame, of bright and dim frames together\n", info.status.name);
  const Workload powder = workload_named("powder");
  std::vector<Fixture> fixtures;
  fixtures.emplace_back(with_encoding(powder, Encoding::byte_offset),
                        IntegrationConfig{.name = "q", .errors = ErrorModel::poisson}, false, folder);
  // Sparse frames take a shortcut past the kernels of LZ4 and of events. These have too many lit pixels for
  // it.
  Workload dim = workload_named("sparse");
  dim.rings = 0.02;
  fixtures.emplace_back(dim, IntegrationConfig{.name = "q", .errors = ErrorModel::poisson}, true, folder);

  std::vector<Stage> stages = stages_for(info);
  const Tuning defaults = default_tuning(info);
  Tuning best = defaults;
  const std::size_t most =
      std::ranges::max(stages, {}, [](const Stage& s) { return s.candidates.size(); }).candidates.size();
  for (std::size_t trial = 0; trial <= most; ++trial) {
    Tuning tuning = defaults;
    for (const Stage& stage : stages) {
      if (trial == 0 || trial > stage.candidates.size()) continue;
      for (std::size_t i = 0; i < stage.fields.size(); ++i)
        tuning.*stage.fields[i] = stage.candidates[trial - 1][i];
    }
    std::vector<Measurement> measurements;
    try {
      measurements = try_tuning(info, tuning, fixtures, seconds);
    } catch (const DeviceError& error) {
      if (trial == 0) throw;
      log_warning("trial {} is left out: {}", trial, error.what());
      continue;
    }
    for (Stage& stage : stages) {
      if (trial > stage.candidates.size()) continue;
      const double us = time_of(stage.kernels, measurements);
      if (us == 0 && !stage.candidates.empty())
        throw std::runtime_error(
            fmt::format("no kernel {}* was timed, so its sizes cannot be tuned", stage.kernels));
      fmt::print("{:10.2f}{}\n", us, sizes_of(stage, tuning));
      // A gain within the noise does not replace the earlier sizes.
      if (us >= 0.98 * stage.best_us) continue;
      stage.best_us = us;
      for (const auto field : stage.fields) best.*field = tuning.*field;
    }
    std::fflush(stdout);
  }
  store_tuning(info, best);
  fmt::print("Best, kept in {}:\n", cache_folder().string());
  for (const Stage& stage : stages) fmt::print("{:10.2f}{}\n", stage.best_us, sizes_of(stage, best));
}

}  // namespace scatterd::bench
