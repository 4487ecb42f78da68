#pragma once

#include "daemon/formats/hdf5/paged_dataset.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// /entry/data/data: the compressed frames, a chunk each, as a detector's own file writer stores them.
class FrameStore {
 public:
  /// `first` is the format of the first frame; it decides the filter.
  FrameStore(const Node& entry, const FrameFormat& first);

  void grow_to(std::uint64_t rows) { dataset_.grow_to(rows); }

  /// Stores the done frames of `frames`, whose rows must exist; those in another encoding are recoded.
  void put(std::span<const ReducedFrame> frames);

 private:
  FrameFormat format_;
  GrowingDataset dataset_;
};

}  // namespace scatterd
