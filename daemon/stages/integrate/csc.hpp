// The matrix stored by pixel (CSC), for integrating a list of lit pixels.
#pragma once

#include "daemon/stages/integrate/csr_by_bin.hpp"

namespace scatterd {

/// The matrix of a curve, in which each pixel lies in a few adjacent bins.
struct PixelMatrix {
  static constexpr std::uint32_t most_width = 7;

  /// The sums over all pixels of a bin, which are those of a frame whose pixels are all valid and zero.
  struct BinTotals {
    double squares = 0;        ///< Of the squared weights.
    double normalization = 0;  ///< Of weight times normalization.
    double count = 0;          ///< Of the weights.
    double dark = 0;           ///< Of weight times dark.
    std::uint64_t pixels = 0;  ///< Those with a weight other than 0.

    void add(double weight, std::uint32_t pixel, const PixelFactors& factors) {
      squares += weight * weight;
      normalization += weight * factors.normalization[pixel];
      count += weight;
      if (!factors.dark.empty()) dark += weight * factors.dark[pixel];
      ++pixels;
    }
    void add(const BinTotals& other) {
      *this = {squares + other.squares, normalization + other.normalization, count + other.count,
               dark + other.dark, pixels + other.pixels};
    }
  };

  /// Each pixel has 1 + `width()` words: its first bin, and the bits of its float32 weights in that bin and
  /// the following ones. Weights of 0 pad it, and may lie past the last bin. It is empty if some pixel has
  /// more than `most_width` bins.
  std::vector<std::uint32_t> records;
  std::vector<BinTotals> totals;

  std::uint32_t width(Shape shape) const {
    return static_cast<std::uint32_t>(records.size() / shape.pixels() - 1);
  }
};

/// Leaves out the entries of no weight, and the pixels whose normalization is 0.
PixelMatrix pixel_matrix(const Matrix& matrix, const PixelFactors& factors);

}  // namespace scatterd
