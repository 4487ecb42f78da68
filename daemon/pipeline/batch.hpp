#pragma once

#include "daemon/pipeline/plan.hpp"
#include "daemon/stages/decode/encoded.hpp"

namespace scatterd {

/// Frames in a pinned slot, which go through the device together. They may be of several series.
struct Batch {
  struct Member {
    std::uint64_t series = 0;    ///< The ledger's number for it.
    Frame frame;                 ///< Without its data; with an `error` if it turned out bad on the host.
    bool needs_monitor = false;  ///< Without one it gets no intensities.
    bool keeps_data = false;     ///< The sinks get its encoded bytes.
  };

  BatchSpec job;
  std::shared_ptr<Pinned> slot;
  std::vector<Member> members;
  std::vector<EncodedFrame> encoded;  ///< One for each member.
  Clock::time_point opened;
};

/// The frames of a BatchResults, after the operations. Their lane takes no other batch while this is held.
struct FramesOnDevice {
  ValidFrames frames;
  std::shared_ptr<const Plan> plan;
  std::size_t first = 0;  ///< The frame that a ReducedFrame's `row` counts from.
  std::shared_ptr<const void> loan;
};

/// The patterns and events of a BatchResults whose job `stays_on_device`.
struct DeviceResults {
  Buffer patterns;                           ///< The lane's own, so valid only while the piece is delivered.
  std::vector<std::size_t> pattern_offsets;  ///< The byte at which each integration's PatternBlock starts.
  Buffer pixels, counts;
  std::vector<std::uint32_t> event_lengths;  ///< For each frame.
};

/// The results for some adjacent frames of a batch.
struct BatchResults {
  std::size_t first = 0;
  std::vector<ReducedFrame> frames;
  std::vector<PatternBlock> patterns;
  std::shared_ptr<const void> memory;
  std::shared_ptr<const FramesOnDevice> on_device;
  DeviceResults kept;
};

}  // namespace scatterd
