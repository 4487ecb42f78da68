#pragma once

#include <set>

#include "daemon/formats/hdf5/paged_dataset.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// Writes each frame's revision number to /entry/ledger/revision, and a line of JSON that describes each
/// revision to /entry/process/revisions. The lines are stored as bytes, since SWMR cannot append
/// variable-length text.
class RevisionLog {
 public:
  RevisionLog(const Node& entry, DatasetTable& per_frame, PageBudget& budget);

  void note(std::uint64_t row, const ReductionInfo& info);
  void write_out() { lines_.write_out(); }

 private:
  PagedDataset& numbers_;
  PagedDataset lines_;
  std::uint64_t bytes_ = 0;
  std::set<std::uint32_t> logged_;
};

}  // namespace scatterd
