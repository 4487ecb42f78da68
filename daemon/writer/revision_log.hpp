#pragma once

#include <set>

#include "daemon/results/results.hpp"
#include "daemon/writer/column.hpp"

namespace scatterd {

/// /entry/ledger/revision, a number for each frame, and /entry/process/revisions, which says what each number
/// stands for. That is a line of JSON for each, as bytes, since no text can be added while a file is being
/// read.
class RevisionLog {
 public:
  RevisionLog(const Node& entry, Table& per_frame, PageBudget& budget);

  void note(std::uint64_t row, const Description& description);
  void write_out() { lines_.write_out(); }

 private:
  Column& numbers_;
  Column lines_;
  std::uint64_t bytes_ = 0;
  std::set<std::uint32_t> described_;
};

}  // namespace scatterd
