#pragma once

#include "daemon/stages/operations/operation_runner.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// All that the device needs to reduce frames of one shape with one calibration. It does not change, and all
/// lanes share it.
struct Plan {
  const Device* device = nullptr;
  std::shared_ptr<const ReductionInfo> description;
  std::vector<Integration> integrations;
  CorrectionBuffers corrections;
  std::optional<EventsConfig> events;
  Buffer usable;                                 ///< A bit for each pixel outside the masks.
  std::shared_ptr<const Operations> operations;  ///< Or null.
  Buffer operands;                               ///< The images that they read.

  std::uint32_t given_values = 0, computed_values = 0;  ///< The scalars and windows follow what senders give.
  bool has_fill_factor = false;
  bool lends_frames = false;  ///< A stage after the ledger needs the frames on the device.

  /// Checksums of the content of these parts, so that the next plan can take over what has not changed.
  struct Keys {
    std::uint64_t mask = 0, dark = 0, normalization = 0, matrices = 0, integrations = 0;
  } keys;

  std::size_t pattern_bytes() const {  ///< For each frame.
    std::size_t bytes = 0;
    for (const Integration& integration : integrations) bytes += integration.pattern_bytes();
    return bytes;
  }
};

/// What the frames of a batch have in common.
struct BatchSpec {
  std::shared_ptr<const Plan> plan;
  Validity validity;
  FrameFormat format;
  std::size_t most_frames = 1;   ///< In a batch.
  bool stays_on_device = false;  ///< Patterns and events are not downloaded.

  bool operator==(const BatchSpec&) const = default;
};

}  // namespace scatterd
