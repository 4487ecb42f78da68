#pragma once

#include <list>

#include "daemon/series/account.hpp"

namespace scatterd {

/// Counts the verdicts of closed series, and warns of each that is not whole. A verdict is final only when
/// the outputs have finished with its series, which is some time after the ledger has.
class VerdictCounts {
 public:
  VerdictCounts();

  void add(ClosedSeries closed);

  /// Counts the series whose verdicts have become final.
  void update();

  /// Sets the status' verdicts, and its bad monitors to those of the closed series.
  void describe(Status& status);

 private:
  std::list<ClosedSeries> undecided_;
  std::map<std::string, std::uint64_t> by_word_;
  std::uint64_t bad_monitors_ = 0;
};

}  // namespace scatterd
