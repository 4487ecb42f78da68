#pragma once

#include "daemon/writer/product_columns.hpp"

namespace scatterd {

/// /entry/events: two lists in the order of arrival, and each frame's place in them.
class EventGroup {
 public:
  /// The lists go into `per_event`, which holds nothing else.
  EventGroup(const Node& entry, const Description& description, Dtype frame_dtype, Table& per_frame,
             Table& per_event, ProductColumns& others);

  void put(const FrameResult& result);

 private:
  Node group_;
  Table& per_event_;
  Column &start_, &length_, &left_out_, &pixels_, &counts_;
};

}  // namespace scatterd
