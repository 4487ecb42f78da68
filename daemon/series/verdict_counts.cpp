#include "daemon/series/verdict_counts.hpp"

#include "daemon/base/log.hpp"
#include "daemon/outputs/verdict.hpp"
#include "daemon/series/series_names.hpp"

namespace scatterd {

VerdictCounts::VerdictCounts() : by_word_{{whole_verdict, 0}} {
  for (const char* word : flaw_names) by_word_[word] = 0;
}

void VerdictCounts::add(ClosedSeries closed) {
  undecided_.push_back(std::move(closed));
  update();
}

void VerdictCounts::update() {
  undecided_.remove_if([&](const ClosedSeries& closed) {
    const SeriesStatus status = closed.status();
    if (!status.reason) return false;
    for (const std::string& word : Verdict(status.verdict).words()) ++by_word_[word];
    bad_monitors_ += status.bad_monitors;
    // A shard's series is always a part, which is no cause for a warning.
    if (status.verdict != whole_verdict && status.verdict != "part")
      log_warning("series {} is not whole: {}", shown_name(*closed.series), status.verdict);
    return true;
  });
}

void VerdictCounts::describe(Status& status) {
  update();
  status.verdicts = by_word_;
  status.bad_monitors = bad_monitors_;
  for (const ClosedSeries& closed : undecided_) status.bad_monitors += closed.series->shortfalls.bad_monitors;
}

}  // namespace scatterd
