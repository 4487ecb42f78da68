// Filtered back-projection as scikit-image's `iradon` defines it. Nothing here needs a device, and any thread
// may call it.
#pragma once

#include <span>

#include "scatterd/config.hpp"

namespace scatterd {

/// How the points of a scan become evenly spaced projections, and where those lie in a slice. A *cell* is the
/// index line * points + point.
struct Projections {
  /// `map` has a number for each cell, with NaN where there is no frame; the axis is found from it unless
  /// `center` or the config gives one. `angles` replaces the config's positions of the rotation if it is not
  /// empty. The config must have a scan and a tomography.
  Projections(const Config& config, std::span<const double> map, std::span<const double> angles = {},
              std::optional<double> center = std::nullopt);

  /// A number of a projection lies between those of two cells. That is how lost frames are filled in.
  struct Sample {
    std::uint32_t cell, next_cell;
    float share;  ///< Of the next cell.
  };

  std::uint32_t size = 0;       ///< The samples of a projection, and the rows and columns of a slice.
  double start = 0, step = 1;   ///< The translation at the first sample, and from one to the next.
  std::vector<double> angles;   ///< In degrees, for each projection that has enough frames.
  std::vector<double> weights;  ///< Each projection's share of the half turn. They add up to pi / 2.
  std::vector<Sample> samples;  ///< [projection][size]
  double axis = 0;              ///< The place of the rotation axis, in samples.
  ProjectionFilter filter = ProjectionFilter::ramp;

  /// Gives the place of the rotation axis in the translation.
  double center() const { return start + axis * step; }
  /// Gives a map's numbers as [projection][size].
  std::vector<double> sinogram(std::span<const double> map) const;
};

/// The filter of the projections, as a convolution. A filtered projection has `count` samples, which reach
/// past the measured ones so that they cover the slice wherever the axis is.
struct ProjectionTaps {
  explicit ProjectionTaps(const Projections& projections);

  std::uint32_t count;  ///< A multiple of 4.
  double axis;          ///< The place of the rotation axis among them.
  /// The measured sample j adds to the filtered sample k with the tap k - j + size - 1.
  std::vector<float> taps;
  /// A voxel's variance is this times that of a measured sample, if all of those have the same.
  double variance_gain = 0;
};

/// Gives the slice of one map as [row][column]. It is 0 outside the circle that every projection covers. The
/// map must have a number wherever the one had that `projections` were made from.
std::vector<float> reconstruct_slice(const Projections& projections, std::span<const double> map);

}  // namespace scatterd
