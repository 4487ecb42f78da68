#pragma once

#include <set>

#include "daemon/formats/hdf5/paged_dataset.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// /entry/ledger/revision, a number for each frame, and /entry/process/revisions, which says what each number
/// stands for. That is a line of JSON for each, as bytes, since no text can be added while a file is being
/// read.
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
