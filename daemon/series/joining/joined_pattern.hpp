#pragma once

#include <list>

#include "daemon/series/joining/joined_series.hpp"
#include "daemon/series/outlet.hpp"
#include "scatterd/engine.hpp"

namespace scatterd {

/// One joined pattern, with its own ledger, aggregator and sinks. Any thread may use it as a SeriesSource,
/// and may reload it. All else is for the Joiner, which holds its lock meanwhile.
class JoinedPattern final : public SeriesSource {
 public:
  /// `config` must have its joined ranges. `detectors` are all those of the config, and must outlive the
  /// pattern. `sink` is a further sink, or null. Throws InputError.
  JoinedPattern(const Config& config, std::size_t index, std::span<JoinedDetector> detectors,
                const Sharing& sharing, std::unique_ptr<ResultSink> sink);

  const std::string& name() const { return config_.detector; }
  /// Gives the seat of the config's detector with this index, if it is one of the pattern's.
  std::optional<std::size_t> seat_of(std::size_t detector) const;

  void opened(std::size_t seat, const std::shared_ptr<const Series>& series);
  /// Gives null if the joined series that had this one has closed.
  JoinedSeries* joined_with(std::size_t seat, const Series& series);
  std::list<JoinedSeries>& open_series() { return open_; }

  /// Gives the ledger what is ready, and forgets the series that are over.
  void hand_over();

  /// Says whether the rows on their way to the sinks are within their share of the memory.
  bool has_room() const;
  Outlet& outlet() { return outlet_; }

  /// Prepares the pattern for the `next` config. Gives null if nothing changes, and throws InputError.
  std::shared_ptr<PatternRevision> prepare(const Config& next) const;
  /// The series that open from now on have this revision.
  void switch_to(std::shared_ptr<PatternRevision> revision);

  /// Says why the device failed, or is empty.
  std::string failure() const;

  std::shared_ptr<const Config> config() const override { return current()->config; }
  void name_next_file(std::string file) override { outlet_.ledger().name_next_file(std::move(file)); }
  NextFile next_file() const override { return outlet_.ledger().next_file(); }
  std::vector<SeriesStatus> finished(std::size_t count) const override {
    return outlet_.ledger().finished(count);
  }
  Status status() const override;
  std::string trouble() const override;
  std::optional<SeriesStatus> series(const std::string& name, double wait_s) const override {
    return outlet_.series(name, wait_s);
  }

 private:
  std::shared_ptr<PatternRevision> current() const;
  std::shared_ptr<PatternRevision> revision_for(const Series& series) const;
  void fail(std::string_view reason);

  const std::size_t index_;
  const std::shared_ptr<Device> device_;
  mutable std::mutex mutex_;  ///< Guards the two revisions and the failure.
  std::shared_ptr<PatternRevision> current_, former_;
  std::string failure_;
  const Config config_;  ///< The config at the start.
  std::vector<JoinedDetector*> detectors_;
  const std::shared_ptr<std::atomic<std::size_t>> bytes_out_ = std::make_shared<std::atomic<std::size_t>>(0);
  std::atomic<std::size_t> held_parts_ = 0;
  Profile profile_;
  Outlet outlet_;
  std::list<JoinedSeries> open_;  ///< In the order in which they began.
  std::uint64_t series_count_ = 0;
};

}  // namespace scatterd
