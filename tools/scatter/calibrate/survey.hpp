// The fourth step: the frame's own pixels, measured along the rings that a pose predicts.
#pragma once

#include "tools/scatter/calibrate/calibrant.hpp"
#include "tools/scatter/calibrate/exposure.hpp"

namespace scatterd::calibrate {

/// A Gaussian on a straight background, across a ring.
struct Peak {
  double radius = 0, radius_error = INFINITY;
  double height = 0, height_error = INFINITY;
  double width = 0;  ///< The standard deviation.
  double background = 0;
  double misfit = INFINITY;  ///< The variance of what the fit leaves.

  bool stands_out(double sigmas) const { return height > sigmas * height_error; }
};

/// Where one short arc of a ring was found.
struct Sighting {
  Vec position;
  double error = 0;  ///< In pixels.
  std::size_t line = 0;
};

class Survey {
 public:
  /// `blur` is the size of the bins in which the rings were first found.
  Survey(const Exposure& exposure, const Pose& pose, const std::vector<Line>& lines, double blur);

  /// Has each line's peak in the mean over all azimuths. Its errors are infinite if it is off the frame.
  const std::vector<Peak>& peaks() const { return peaks_; }
  const std::vector<Sighting>& sightings() const { return sightings_; }

  /// Gives the peak at any radius, with the width that the rings near it have.
  Peak peak_at(double radius) const;

  /// Whether no other line is near and strong enough to move this one's peak.
  bool is_alone(std::size_t line) const { return alone_[line]; }

  struct Sample {
    double radius, value, weight;
  };

 private:
  void make_profile(const Exposure& exposure, const Conics& conics, double last_radius);
  std::span<const Sample> profile_near(double radius, double reach) const;
  void find_widths(const std::vector<double>& radii, double blur);
  double width_at(double radius) const;
  void sight_arcs(const Exposure& exposure, const Conics& conics, const std::vector<double>& reaches);

  std::vector<Sample> profile_;
  std::vector<Peak> clear_peaks_, peaks_;
  std::vector<bool> alone_;
  std::vector<Sighting> sightings_;
};

}  // namespace scatterd::calibrate
