#pragma once

#include "daemon/outputs/nexus/column_datasets.hpp"
#include "daemon/outputs/nexus/derived_datasets.hpp"
#include "daemon/outputs/nexus/frame_store.hpp"
#include "daemon/outputs/nexus/ledger_group.hpp"
#include "daemon/outputs/nexus/revision_log.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// All that an open result file holds; docs/reference/results.md has the layout. The ledger and the values
/// are there from the start. The rest takes its shapes from the first done frame, after which SWMR begins.
/// Every function needs h5::lock() held, and may throw.
class NexusEntry {
 public:
  NexusEntry(hid_t file, const Config& config, const Series& series, PageBudget& budget);

  bool is_laid_out() const { return laid_out_; }
  /// One of these must come before the first done frame or derived result is put. They do nothing afterwards.
  void prepare_for(const SeriesResults& results);
  void prepare_for(const DerivedResult& derived);

  void put(const SeriesResults& results);
  void put(const DerivedResult& derived);

  /// Brings the file up to date: the data first, and then the ledger.
  void flush();
  void flush_if_due();
  bool has_unflushed() const { return unflushed_since_.has_value(); }

  void finish(const SeriesEnd& end);

  /// The room in the file that holds only former versions of chunks.
  std::uint64_t dead_bytes() const;

 private:
  void lay_out(const ReductionInfo& description, const Frame& first, const SeriesResults* results = nullptr);
  void grow_to(std::uint64_t rows);
  void flush_file() const;

  hid_t file_;
  const Config& config_;
  const Series& series_;
  PageBudget& budget_;
  Node entry_;
  DatasetTable per_frame_;
  DerivedDatasets derived_;
  LedgerGroup ledger_;
  RevisionLog revisions_;
  std::map<std::string, PagedDataset*> values_;  ///< Has a dataset for each value, also "time" and "monitor".

  bool laid_out_ = false;
  std::deque<ColumnDatasets> groups_;
  std::optional<FrameStore> frames_;

  std::optional<Clock::time_point> unflushed_since_;
};

}  // namespace scatterd
