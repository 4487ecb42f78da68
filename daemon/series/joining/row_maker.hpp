#pragma once

#include "daemon/series/joining/part.hpp"
#include "daemon/series/joining/pattern_revision.hpp"

namespace scatterd {

/// The parts of one frame id, with a place for each detector of the joined pattern.
struct JoinedRow {
  std::uint64_t id = 0;
  std::vector<std::optional<DetectorPart>> parts;
};

/// Makes the results of one joined series from its rows.
class RowMaker {
 public:
  /// `detectors` are the names of the pattern's detectors. `bytes_out` counts the bytes of the results that
  /// have been made and still exist.
  RowMaker(std::shared_ptr<PatternRevision> revision, std::vector<std::string> detectors,
           std::shared_ptr<std::atomic<std::size_t>> bytes_out);

  /// Says which series a detector's parts come from.
  void set_series(std::size_t detector, std::shared_ptr<const Series> series);

  /// Makes the results of the first few `rows`, and takes those off. Throws DeviceError.
  SeriesResults make(const std::shared_ptr<const Series>& joined, std::span<JoinedRow>& rows);

 private:
  struct Source {
    std::string detector;
    std::shared_ptr<const Series> series;
    std::shared_ptr<const ReductionInfo> description;  ///< That of its latest part that could be added.
    /// For each of the joined series' values, the index among this detector's, once it is known.
    std::vector<std::size_t> value_places;
  };

  bool changes_description(const JoinedRow& row) const;
  void take_descriptions(JoinedRow& row);
  std::string objection_to(const DetectorPart& part);
  void describe(const DetectorPart& part);
  std::shared_ptr<const ReductionInfo> with_provenance() const;
  void give_room(SeriesResults& results, std::size_t rows) const;
  ReducedFrame join(const JoinedRow& row, const SeriesResults& results);
  void fill_values(Frame& frame, const JoinedRow& row, const Series& joined);

  std::shared_ptr<PatternRevision> revision_;
  std::vector<Source> sources_;
  std::shared_ptr<std::atomic<std::size_t>> bytes_out_;
  std::optional<ReductionInfo> common_;  ///< What all descriptions of the series have in common.
  std::string error_;                    ///< Why there can be no description.
  std::shared_ptr<const ReductionInfo> description_;
  std::vector<std::string> value_names_;
  bool has_warned_of_monitors_ = false;
};

}  // namespace scatterd
