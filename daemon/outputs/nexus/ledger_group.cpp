#include "daemon/outputs/nexus/ledger_group.hpp"

#include "daemon/base/utf8.hpp"

namespace scatterd {
namespace {

constexpr std::size_t reason_bytes = 16;
constexpr std::size_t verdict_bytes = 128;
constexpr std::size_t error_bytes = 1024;
constexpr std::size_t spare_source_bytes = 128;
constexpr std::size_t most_source_bytes = 4096;

}  // namespace

LedgerGroup::LedgerGroup(const Node& entry, const Series& series, DatasetTable& per_frame, PageBudget& budget)
    : group_(entry.group("ledger", "NXcollection")),
      per_frame_(per_frame),
      state_(group_, "state", {.type = hdf5_type<std::uint8_t>(), .most_chunk_rows = 4096}, budget),
      bad_monitor_(per_frame.add(group_, "bad_monitor",
                                 {.type = hdf5_type<std::uint8_t>(), .most_chunk_rows = 4096})) {
  state_.node().attribute("meanings", std::vector<std::string>(state_names.begin(), state_names.end()));
  group_.flag("continuation", series.continuation);
  // SWMR allows no new objects, so the datasets that are filled at the end are made now.
  group_.fixed_text("reason", "", reason_bytes);
  group_.fixed_text("verdict", "", verdict_bytes);
  group_.fixed_text("first_error", "", error_bytes);
  group_.number("length", std::uint64_t{0});
  const Node totals = group_.group("totals", "NXcollection");
  Totals().each([&](const char* name, std::uint64_t zero) { totals.number(name, zero); });
}

void LedgerGroup::keep_sources(std::string_view example) {
  if (source_ != nullptr) return;
  source_bytes_ = std::min(example.size() + spare_source_bytes, most_source_bytes);
  source_ = &per_frame_.add(group_, "source", {.type = text_type(source_bytes_), .most_chunk_rows = 128});
}

void LedgerGroup::note(const ReducedFrame& result) {
  notes_.emplace_back(result.frame.id, result.state);
  if (result.bad_monitor) bad_monitor_.put_value(result.frame.id, std::uint8_t{1});
  if (source_ == nullptr) return;
  // A path that is too long keeps its end, which says more than its start.
  const std::string& source = result.frame.source;
  const std::string kept =
      source.size() <= source_bytes_ ? source : "..." + std::string(utf8_suffix(source, source_bytes_ - 3));
  source_->put(result.frame.id, bytes_of(padded(kept, source_bytes_)));
}

void LedgerGroup::commit() {
  state_.expect(per_frame_.rows());
  for (const auto& [row, state] : notes_) state_.put_value(row, state);
  notes_.clear();
  state_.write_out();
}

void LedgerGroup::record_end(const SeriesEnd& end, const Verdict& verdict) const {
  group_.open("first_error").set_fixed_text(end.first_error);
  close_ledger(group_, end.totals, end.length, name_of(end.reason), verdict);
}

// The reason is written last, since readers take it as the sign that the rest is there.
void close_ledger(const Node& ledger, const Totals& totals, std::uint64_t length, std::string_view reason,
                  const Verdict& verdict) {
  const Node counts = ledger.open("totals");
  totals.each([&](const char* name, std::uint64_t count) { counts.open(name).set_number(count); });
  ledger.open("length").set_number(length);
  if (H5Lexists(ledger.id(), "verdict", H5P_DEFAULT) <= 0) ledger.fixed_text("verdict", "", verdict_bytes);
  ledger.open("verdict").set_fixed_text(verdict.text());
  ledger.open("reason").set_fixed_text(reason);
}

}  // namespace scatterd
