#pragma once

#include "daemon/calibration/pixel_rule.hpp"
#include "daemon/stages/integrate/csc.hpp"
#include "daemon/stages/sparse/lit_pixels.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// Integrates the lit pixels of one frame on the host, in double precision and in the order of the pixels. It
/// starts from the sums of a frame of zeros, adds what each lit pixel changes, and takes invalid pixels out.
class CurveSums {
 public:
  /// The arguments must outlive it.
  CurveSums(const IntegrationConfig& config, const PixelMatrix& matrix, const PixelFactors& factors,
            Dtype dtype, const PixelRule& rule);

  void add(std::span<const LitPixel> pixels);
  /// Adds the sums of other pixels of the same frame.
  void add(const CurveSums& other);
  /// Adds what valid pixels change in one bin: their signal, and their variance above `least_variance`.
  void add_to_bin(std::size_t bin, double signal, double variance) { sums_[bin] += Sums{signal, variance}; }

  const PixelMatrix& matrix() const { return matrix_; }
  std::uint32_t width() const { return width_; }
  std::size_t bins_with_padding() const { return sums_.size(); }
  double least_variance() const { return least_variance_; }

  /// Writes the usual arrays of a curve one after the other, with the arithmetic of the dense route.
  void finish(float monitor, float* arrays) const;

 private:
  /// The signal, and the variance above that of a frame of zeros.
  using Sums = double __attribute__((vector_size(2 * sizeof(double))));

  template <std::uint32_t width>
  void add_with_width(std::span<const LitPixel> pixels);
  void take_out(std::uint32_t pixel);

  const IntegrationConfig& config_;
  const PixelMatrix& matrix_;
  const PixelFactors& factors_;
  const PixelRule rule_;
  const bool is_signed_;
  const std::uint32_t width_;
  const double least_variance_;
  std::vector<Sums> sums_;
  std::vector<PixelMatrix::BinTotals> invalid_;  ///< Empty until there is an invalid pixel.
};

}  // namespace scatterd
