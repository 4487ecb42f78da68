// What the sum of a series' events says of its g2: hot pixels, and regions that are not evenly lit.
#pragma once

#include "daemon/stages/xpcs/pixel_blocks.hpp"

namespace scatterd {

class SummedEvents {
 public:
  /// `lit` is the number of frames in which each pixel was an event. `description` must outlive this.
  SummedEvents(const ReductionInfo& description, std::vector<float> sums, std::vector<std::uint32_t> lit);

  /// Gives the row and column of each pixel of the regions that is `factor` times brighter than its
  /// neighbours, and brighter than shot noise and speckle can make it. They count as masked from then on.
  std::vector<std::uint64_t> take_hot_pixels(double factor);

  /// Says which regions have a mean that varies enough, within their static bins, to raise the baseline of g2
  /// by more than 2%. It is empty if none does.
  std::string uneven_regions(const PixelBlocks& blocks) const;

 private:
  struct Place {
    std::uint32_t row, column;
  };

  bool is_hot(Place place, double factor) const;
  double least_level(Place place) const;
  double speckle_contrast(Place place) const;
  double mean_around(Place place) const;
  double baseline_rise(const PixelBlocks& blocks, std::size_t region) const;
  /// The sum of the pixel that lies so far from `place`. It is NaN under a mask and off the detector.
  float beside(Place place, int rows, int columns) const;

  const ReductionInfo& description_;
  std::vector<float> sums_;
  std::vector<std::uint32_t> lit_;
};

/// Gives "2 hot pixels, at (row, column) (3, 4), (5, 6)", with the first few of a long list.
std::string hot_pixels_text(const std::vector<std::uint64_t>& rows_and_columns);

}  // namespace scatterd
