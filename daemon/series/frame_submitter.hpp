#pragma once

#include "daemon/pipeline/device_pipelines.hpp"
#include "daemon/series/ledger.hpp"
#include "daemon/series/marker_check.hpp"

namespace scatterd {

/// A frame on its way in, whose bytes may not be in memory yet.
struct ArrivingFrame {
  const std::string& series;
  const Frame& frame;
  /// The names of the frame's values. If there are none, they are those of the series' config.
  const ValueNames& value_names;
  bool has_monitor;  ///< This frame, or another of its message, has a monitor.
  std::size_t bytes;
  const Fill& fill;
  std::size_t input;
};

/// Takes each frame through the ledger into a batch, or records why it gets no further. Any thread may use
/// it.
class FrameSubmitter {
 public:
  FrameSubmitter(const Config& config, Ledger& ledger, DevicePipelines& pipelines)
      : config_(config), ledger_(ledger), pipelines_(pipelines) {}

  void submit(const ArrivingFrame& arriving);

 private:
  /// A copy of a frame that differed from the first of its series.
  struct Dissenter {
    std::uint64_t series;
    Frame frame;
    std::vector<std::uint8_t> bytes;
  };

  std::shared_ptr<const Dissenter> keep_dissenter(const ArrivingFrame& arriving, std::uint64_t series,
                                                  const Frame& ordered);
  bool begins_again(const ArrivingFrame& arriving, const Ledger::Admission& admission);

  const Config& config_;
  Ledger& ledger_;
  DevicePipelines& pipelines_;
  MarkerCheck markers_;
  std::mutex mutex_;
  std::shared_ptr<const Dissenter> dissenter_;  ///< Only the latest of all series is kept.
};

}  // namespace scatterd
