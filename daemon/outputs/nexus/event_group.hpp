#pragma once

#include "daemon/outputs/nexus/derived_datasets.hpp"

namespace scatterd {

/// /entry/events: two lists in the order of arrival, and each frame's place in them.
class EventGroup {
 public:
  /// The lists go into `per_event`, which holds nothing else.
  EventGroup(const Node& entry, const ReductionInfo& description, Dtype frame_dtype, DatasetTable& per_frame,
             DatasetTable& per_event, DerivedDatasets& others);

  void put(const ReducedFrame& result);

 private:
  Node group_;
  DatasetTable& per_event_;
  PagedDataset &start_, &length_, &left_out_, &pixels_, &counts_;
};

}  // namespace scatterd
