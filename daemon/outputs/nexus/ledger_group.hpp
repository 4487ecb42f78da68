#pragma once

#include "daemon/formats/hdf5/paged_dataset.hpp"
#include "daemon/outputs/verdict.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// /entry/ledger: each row's state and source, and how the series ended.
class LedgerGroup {
 public:
  LedgerGroup(const Node& entry, const Series& series, DatasetTable& per_frame, PageBudget& budget);

  /// Makes the dataset `source`, wide enough for names like `example`, unless it exists.
  void keep_sources(std::string_view example);

  /// Records what became of a frame. Its state stays in memory until `commit`.
  void note(const ReducedFrame& result);
  std::size_t uncommitted() const { return notes_.size(); }

  /// Writes the noted states. Their rows' data must have been flushed, since a reader trusts a done row.
  void commit();

  void record_end(const SeriesEnd& end, const Verdict& verdict) const;

 private:
  Node group_;
  DatasetTable& per_frame_;
  PagedDataset state_;
  PagedDataset& bad_monitor_;
  PagedDataset* source_ = nullptr;
  std::size_t source_bytes_ = 0;
  std::vector<std::pair<std::uint64_t, FrameState>> notes_;
};

/// In a file of release 0.1, which has no verdict yet, SWMR must be off.
void close_ledger(const Node& ledger, const Totals& totals, std::uint64_t length, std::string_view reason,
                  const Verdict& verdict);

}  // namespace scatterd
