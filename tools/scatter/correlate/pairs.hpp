#pragma once

#include "daemon/stages/xpcs/pixel_blocks.hpp"
#include "tools/scatter/correlate/stored_lists.hpp"
#include "tools/scatter/progress.hpp"

namespace scatterd {

/// Correlates pixel-major lists of integer counts on the device; see kernels/xpcs/correlate.cl.
class PairCorrelator {
 public:
  /// All times in `lists` must be below `length`. `blocks` must outlive the correlator.
  PairCorrelator(Queue& queue, const StoredLists& lists, const PixelBlocks& blocks, std::uint32_t length);

  /// Returns g2 at the lags from 0 to `lags` - 1.
  G2 g2(std::uint32_t lags);

  /// Returns a region's square two-time map, with `step` points of time in each bin. `g2` must have been
  /// called first; the map is NaN beyond the lags of that call.
  std::vector<float> two_time(std::size_t region, std::uint32_t step);

 private:
  template <class... Arguments>
  void run_for_pixels(std::string_view kernel, std::size_t first, std::size_t last,
                      const Arguments&... arguments);
  /// Gives the upper half of the map of a static bin's products.
  std::vector<std::uint64_t> products_by_time(std::size_t bin, std::uint32_t step);
  Buffer zeros(std::size_t count);
  template <class T>
  std::vector<T> fetch(const Buffer& from);

  Queue& queue_;
  const PixelBlocks& blocks_;
  std::uint32_t length_, lags_ = 0;
  std::vector<double> pairs_before_;  ///< The estimated pairs of events before each pixel of the regions.
  Buffer region_pixels_, offsets_, times_, counts_;
  std::vector<double> sums_;              ///< [block, and then static bin][time]
  std::vector<double> totals_;            ///< [static bin]
  std::optional<ProgressLine> progress_;  ///< That of g2, and then that of all the maps.
};

}  // namespace scatterd
