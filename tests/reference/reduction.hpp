// What the kernels must give, written plainly and in float64.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "daemon/calibration/geometry/matrix.hpp"
#include "daemon/calibration/pixel_rule.hpp"

namespace scatterd::reference {

inline bool is_valid(double value, Dtype dtype, const Validity& validity) {
  const bool marker = with_type(dtype, [&]<class T>(T) {
    return std::is_integral_v<T> &&
           (std::is_signed_v<T> ? value < 0 : value == double{std::numeric_limits<T>::max()});
  });
  if (std::isnan(value) || (validity.markers && marker)) return false;
  if (validity.saturation && value > static_cast<double>(*validity.saturation)) return false;
  return !(validity.dummy && std::abs(value - *validity.dummy) <= validity.delta_dummy);
}

struct Corrections {
  Validity validity;
  std::vector<float> dark;  ///< Or empty.
  std::vector<float> normalization;
  double monitor = 1;
  double empty = 0;
};

/// Intensity, sigma, and the sums of signal, variance, normalization and count.
inline std::array<double, 6> bin_of(const Matrix& matrix, std::size_t bin, const std::vector<double>& frame,
                                    Dtype dtype, const Corrections& with) {
  double signal = 0, variance = 0, normalization = 0, count = 0;
  for (std::size_t i = matrix.offsets[bin]; i < matrix.offsets[bin + 1]; ++i) {
    const std::size_t pixel = matrix.pixels[i];
    const double weight = matrix.weights[i];
    if (!is_valid(frame[pixel], dtype, with.validity) || with.normalization[pixel] == 0) continue;
    signal += weight * (frame[pixel] - (with.dark.empty() ? 0 : with.dark[pixel]));
    variance += weight * weight * std::max(1.0, frame[pixel]);
    normalization += weight * with.normalization[pixel] * with.monitor;
    count += weight;
  }
  if (count == 0) return {with.empty, with.empty, 0, 0, 0, 0};
  return {
      signal / normalization, std::sqrt(variance) / normalization, signal, variance, normalization, count};
}

struct Pixel {
  double signal, weight, normalization;

  double intensity() const { return signal / normalization; }
  double share() const { return weight * normalization; }
};

/// The mean intensity, and pyFAI's variance from the spread, which takes the pixels in order.
struct Spread {
  explicit Spread(const std::vector<Pixel>& pixels) {
    for (const Pixel& pixel : pixels) {
      const double before = normalization == 0 ? pixel.intensity() : mean;
      signal += pixel.weight * pixel.signal;
      mean = signal / (normalization += pixel.share());
      variance += pixel.share() * pixel.share() * (pixel.intensity() - before) * (pixel.intensity() - mean);
      squares += pixel.share() * pixel.share();
    }
  }

  double signal = 0, normalization = 0, squares = 0, mean = 0, variance = 0;
};

inline std::vector<Pixel> clipped(std::vector<Pixel> pixels, double threshold, int cycles) {
  for (int cycle = 0; cycle < cycles; ++cycle) {
    const Spread all(pixels);
    const double reach =
        std::max(threshold * std::sqrt(all.variance / all.squares), 1e-6 * std::abs(all.mean));
    std::erase_if(pixels, [&](const Pixel& pixel) { return std::abs(pixel.intensity() - all.mean) > reach; });
  }
  return pixels;
}

/// The pixel in the middle, by their shares.
inline std::vector<Pixel> median(std::vector<Pixel> pixels) {
  double rest = Spread(pixels).normalization / 2;
  std::ranges::sort(pixels, {}, &Pixel::intensity);
  for (const Pixel& pixel : pixels) {
    if ((rest -= pixel.share()) <= 0) return {pixel};
  }
  return {};
}

inline std::vector<std::uint32_t> event_pixels(const std::vector<double>& frame, Dtype dtype,
                                               const Validity& validity,
                                               const std::vector<std::uint8_t>& mask, double threshold) {
  std::vector<std::uint32_t> pixels;
  for (std::uint32_t i = 0; i < frame.size(); ++i) {
    if (mask[i] == 0 && is_valid(frame[i], dtype, validity) && frame[i] >= threshold) pixels.push_back(i);
  }
  return pixels;
}

/// A byte-offset stream whose values take 1, 2, 4 or 8 bytes as `widths` say, needed or not.
inline std::vector<std::uint8_t> byte_offset_stream(const std::vector<std::int64_t>& differences,
                                                    const std::vector<int>& widths) {
  std::vector<std::uint8_t> stream;
  const auto put = [&](std::uint64_t value, int width) {
    for (int i = 0; i < width; ++i) stream.push_back(static_cast<std::uint8_t>(value >> 8 * i));
  };
  for (std::size_t i = 0; i < differences.size(); ++i) {
    for (int width = 1; width < widths[i]; width *= 2) put(std::uint64_t{1} << (8 * width - 1), width);
    put(differences[i], widths[i]);
  }
  return stream;
}

}  // namespace scatterd::reference
