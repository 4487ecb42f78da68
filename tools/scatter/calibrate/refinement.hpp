// The fifth step: the pose that fits the sighted arcs best, and how well they fix it.
#pragma once

#include "tools/scatter/calibrate/survey.hpp"

namespace scatterd::calibrate {

struct Estimate {
  Pose pose;
  double stretch = 1;  ///< The wavelength that fits, over the given one.
};

/// A fit of sightings under a robust loss.
class Refinement {
 public:
  /// With `free_wavelength` the fit has a sixth parameter.
  Refinement(std::vector<Sighting> sightings, const std::vector<Line>& lines, const Pose& start,
             bool free_wavelength = false);

  const Estimate& best() const { return best_; }

  /// How far a sighting lies outside its ring, in pixels.
  double offset(const Sighting& sighting) const;

  /// The root of the mean squared offset, without outliers.
  double residual() const;

  /// Gives the standard error of anything that follows from the fit. It comes from refitting without one part
  /// of the arcs at a time, so it includes what a misplaced module or a lopsided ring does.
  double error_of(const std::function<double(const Estimate&)>& quantity) const;

  /// Rings at small angles look nearly the same if the detector leans the other way. Gives the pose that
  /// does, if it is another one and fits nearly as well.
  std::optional<Pose> mirrored_rival() const;

 private:
  double offset(const Sighting& sighting, const Estimate& estimate) const;
  std::pair<Estimate, double> fit(const std::vector<Sighting>& sightings, const Estimate& start) const;
  void leave_parts_out(const std::function<std::size_t(std::size_t)>& part_of);

  std::vector<Sighting> sightings_;
  const std::vector<Line>* lines_;
  bool free_wavelength_;
  double scale_ = 1;  ///< The scatter of the sightings, over their own errors.
  Estimate best_;
  std::vector<std::vector<Estimate>> jackknives_;
};

}  // namespace scatterd::calibrate
