#pragma once

#include "daemon/base/time.hpp"
#include "daemon/writer/event_group.hpp"
#include "daemon/writer/frame_store.hpp"
#include "daemon/writer/ledger_group.hpp"
#include "daemon/writer/pattern_group.hpp"
#include "daemon/writer/revision_log.hpp"

namespace scatterd {

/// All that an open result file holds; docs/results.md has the layout. The ledger and the values are there
/// from the start. The rest takes its shapes from the first done frame, after which SWMR begins. Every
/// function needs h5::lock() held, and may throw.
class Entry {
 public:
  Entry(hid_t file, const Config& config, const Series& series, PageBudget& budget);

  void put(const Delivery& delivery);
  void put(const Product& product);

  /// Brings the file up to date: the data first, and then the ledger.
  void flush();
  void flush_if_due();

  void finish(const SeriesEnd& end);

 private:
  void prepare_for(const Delivery& delivery);
  void lay_out(const Description& description, const Frame& first);
  void put_values(const Frame& frame);
  void grow_to(std::uint64_t rows);
  void flush_file() const;

  hid_t file_;
  const Config& config_;
  const Series& series_;
  Node entry_;
  Table per_frame_, per_event_;
  ProductColumns products_;
  LedgerGroup ledger_;
  RevisionLog revisions_;
  Column *time_, *monitor_;
  std::vector<Column*> values_;

  bool laid_out_ = false;
  std::vector<PatternGroup> patterns_;
  std::optional<EventGroup> events_;
  std::optional<FrameStore> frames_;

  std::optional<Clock::time_point> unflushed_since_;
};

}  // namespace scatterd
