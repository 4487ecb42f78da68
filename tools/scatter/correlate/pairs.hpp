#pragma once

#include "daemon/stages/xpcs/pixel_blocks.hpp"
#include "tools/scatter/correlate/stored_lists.hpp"

namespace scatterd {

/// Correlates pixel-major lists of integer counts on the device; see kernels/xpcs/correlate.cl.
class PairCorrelator {
 public:
  /// The lists' times are below `length`. `blocks` must outlive it.
  PairCorrelator(Queue& queue, const StoredLists& lists, const PixelBlocks& blocks, std::uint32_t length);

  /// At the lags from 0 up to `lags`.
  G2 g2(std::uint32_t lags);

  /// After `g2`: a region's map of side x side, with `step` times in a bin. It is NaN past the lags of that
  /// g2.
  std::vector<float> two_time(std::size_t region, std::uint32_t step);

 private:
  template <class... Arguments>
  void run_for_pixels(std::string_view kernel, std::size_t first, std::size_t last,
                      const Arguments&... arguments);
  Buffer zeros(std::size_t count);
  template <class T>
  std::vector<T> fetch(const Buffer& from);

  Queue& queue_;
  const PixelBlocks& blocks_;
  std::uint32_t length_, lags_ = 0;
  std::vector<double> pairs_before_;  ///< For each pixel of the regions; about.
  Buffer region_pixels_, offsets_, times_, counts_;
  std::vector<double> sums_;  ///< [block, and then region][time]
};

}  // namespace scatterd
