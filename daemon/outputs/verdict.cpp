#include "daemon/outputs/verdict.hpp"

#include <fmt/format.h>

#include "scatterd/config.hpp"

namespace scatterd {

Verdict::Verdict(const Series& series, const SeriesEnd& end) {
  const Totals& totals = end.totals;
  // Other files have the rows that a shard or a continuation lacks. Only their merged file can tell.
  const bool has_other_files = series.continuation || (series.config && !series.config->shard.empty());
  const bool had_end = end.reason == CloseReason::complete || end.reason == CloseReason::end;
  const bool was_announced = end.late_announcement.value_or(series.announcement).frames.has_value();
  add(Flaw::part, has_other_files && (totals.missing > 0 || end.reason != CloseReason::complete));
  add(Flaw::lost_frames,
      totals.corrupt + totals.shed + totals.refused > 0 || (totals.missing > 0 && !has_other_files));
  add(Flaw::early_end, totals.not_taken > 0 || (!had_end && !was_announced));
  add(Flaw::bad_monitors, series.shortfalls.bad_monitors > 0);
  add(Flaw::missing_values, series.shortfalls.missing_values > 0);
  add(Flaw::left_out, series.shortfalls.left_out + totals.events_left_out > 0);
  add(Flaw::write_failed, !series.file.now().error.empty());
}

Verdict::Verdict(std::string_view text) {
  for (std::size_t i = 0; i < flaw_names.size(); ++i)
    flaws_[i] = text.find(flaw_names.at(i)) != std::string_view::npos;
}

std::vector<std::string> Verdict::words() const {
  std::vector<std::string> words;
  for (std::size_t i = 0; i < flaw_names.size(); ++i) {
    if (flaws_[i]) words.emplace_back(flaw_names.at(i));
  }
  if (words.empty()) words.emplace_back(whole_verdict);
  return words;
}

std::string Verdict::text() const {
  return fmt::to_string(fmt::join(words(), ", "));
}

std::string verdict_of(const Series& series, const SeriesEnd& end) {
  return Verdict(series, end).text();
}

}  // namespace scatterd
