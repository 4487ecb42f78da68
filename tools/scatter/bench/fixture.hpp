#pragma once

#include "scatterd/config.hpp"
#include "tools/scatter/simulation/workloads.hpp"

namespace scatterd::bench {

/// A workload's frames, a config that reduces them, and the results that they must give.
class Fixture {
 public:
  static constexpr std::size_t distinct_frames = 32;

  /// Keeps its files in `folder`.
  Fixture(const Workload& workload, const std::optional<IntegrationConfig>& integration, bool events,
          const std::filesystem::path& folder);

  const Config& config() const { return config_; }
  const FrameFormat& format() const { return format_; }
  Frame frame(std::uint64_t id) const {
    return {.id = id, .format = format_, .data = frames_[id % distinct_frames]};
  }
  double mean_bytes() const;

  /// These throw std::runtime_error unless they are given the results of the frame `id`, as computed on the
  /// host in float64.
  void check_pattern(std::uint64_t id, std::span<const float> intensity,
                     std::optional<std::span<const float>> sigma) const;
  void check_events(std::uint64_t id, Bytes pixels, Bytes counts) const;

 private:
  struct Expected {
    std::vector<double> intensity, sigma;
    std::uint64_t events = 0;  ///< A checksum of the events' pixels and counts.
  };

  void compute_expected();

  Config config_;
  FrameFormat format_;
  std::vector<std::vector<std::uint8_t>> frames_;
  std::vector<Expected> expected_;
};

}  // namespace scatterd::bench
