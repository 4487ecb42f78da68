// The arithmetic of joining: each detector's sums are added, and only then divided.
#pragma once

#include "scatterd/sink.hpp"

namespace scatterd {

/// The joiner's clocks at one moment, in seconds.
struct JoinerTime {
  double now = 0;
  std::vector<double> idle_s;  ///< How long, in all, the inputs of each detector have had nothing to read.
};

/// What one detector has of one row of a joined pattern. It is a copy, so it can wait for the other detectors
/// without holding the pipeline's memory.
struct DetectorPart {
  /// `integration` is the joined pattern's name, which the detector's integration has too.
  DetectorPart(const SeriesResults& results, const ReducedFrame& result, const std::string& integration);

  std::size_t bytes() const;
  const PatternAxes& axes(const std::string& integration) const;

  ReducedFrame result;
  std::shared_ptr<const ReductionInfo> description;  ///< Null unless the frame is done.
  std::vector<float> sums;                           ///< The arrays that can be added, one after another.
  std::shared_ptr<const JoinerTime> since;           ///< When it reached the joiner.
};

/// Says whether the sums of one integration can be added to those of the other.
bool has_same_sums(const IntegrationConfig& one, const IntegrationConfig& other);

/// Adds the sums of done parts, and fills in all arrays of a `row` of the joined `pattern`. The parts are
/// added in float64 and in their order, so the result does not depend on which of them came first.
void add_parts(std::span<const DetectorPart* const> parts, const IntegrationConfig& config,
               const GroupResults& pattern, std::size_t row);

}  // namespace scatterd
