#pragma once

#include "daemon/pipeline/plan.hpp"

namespace scatterd {

/// What the frames of a batch have in common.
struct BatchSpec {
  std::shared_ptr<const Plan> plan;
  Validity validity;
  FrameFormat format;
  std::size_t most_frames = 1;
  /// Columns whose cells are arrays or lists stay on the device. Single numbers are downloaded all the same.
  bool stays_on_device = false;
  bool takes_shortcut = false;

  const std::vector<const Stage*>& steps() const {
    return takes_shortcut ? plan->shortcut_steps : plan->dense_steps;
  }
  bool operator==(const BatchSpec&) const = default;
};

/// Frames in a slot, which go through the device together. They may be of several series.
struct Batch {
  struct Member {
    std::uint64_t series = 0;    ///< The ledger's number for its series.
    Frame frame;                 ///< It has no data here. It has an `error` if the host found it bad.
    bool needs_monitor = false;  ///< Without a monitor it gets no intensities.
    bool keeps_data = false;     ///< The sinks get its encoded bytes.
    double least_monitor = 0;    ///< One below this counts as none.
  };

  BatchSpec spec;
  std::shared_ptr<Pinned> slot;
  std::vector<Member> members;
  std::vector<EncodedFrame> encoded;  ///< One for each member.
  Clock::time_point opened;
};

/// The results for some adjacent frames of a batch. A batch is split where its results would be too large.
struct BatchResults {
  /// A group's columns on the device, if the batch `stays_on_device`.
  struct KeptGroup {
    Buffer records;             ///< Has all the batch's frames, and is only valid while these are delivered.
    std::vector<Buffer> lists;  ///< New memory with these frames' items, for each ragged column.
  };

  std::size_t first = 0;  ///< The index of the first frame among the batch's members.
  std::vector<ReducedFrame> frames;
  std::vector<GroupResults> groups;
  std::shared_ptr<const void> memory;
  std::shared_ptr<const FramesOnDevice> on_device;
  std::vector<KeptGroup> kept;  ///< One for each group, or none.
};

}  // namespace scatterd
