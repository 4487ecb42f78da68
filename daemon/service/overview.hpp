// What all detectors and joined patterns of a daemon say together. With one detector, that is what it says.
#pragma once

#include "daemon/series/beamline.hpp"

namespace scatterd {

struct Overview {
  struct Member {
    std::string name;
    bool is_joined = false;
    Status status;
    std::string trouble;
  };

  explicit Overview(const Beamline& beamline);

  /// It counts the frames of the detectors, but not the rows of the joined patterns. It has the series and
  /// the verdicts of both, and their queues and stages as "NAME/QUEUE".
  Status all;
  std::vector<Member> members;
};

/// The series that the detectors and joined patterns have of one acquisition.
struct SeriesOverview {
  using Find = std::function<std::optional<SeriesStatus>(const SeriesSource&)>;

  explicit SeriesOverview(std::optional<SeriesStatus> only = std::nullopt) : all(std::move(only)) {}
  SeriesOverview(std::span<const Beamline::Member> sources, const Find& find);

  bool is_closed() const { return all && all->reason; }

  /// It is absent if nobody has the series, and closed only once everybody has closed it. Its verdict has the
  /// flaws of all, and its counts are the sums of the detectors'.
  std::optional<SeriesStatus> all;
  std::vector<std::pair<std::string, std::optional<SeriesStatus>>> members;
};

struct OwnedSeries {
  std::string detector;
  SeriesStatus status;
};

}  // namespace scatterd
