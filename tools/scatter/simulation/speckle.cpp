// The field of a pixel is complex and Gaussian, and keeps exp(-decay) of itself from frame to frame.
#include "tools/scatter/simulation/speckle.hpp"

#include <algorithm>
#include <complex>
#include <numbers>

#include "daemon/base/parallel.hpp"
#include "daemon/stages/xpcs/static_bins.hpp"
#include "proto/codecs/codecs.hpp"
#include "tools/scatter/progress.hpp"
#include "tools/scatter/simulation/poisson.hpp"

namespace scatterd {
namespace {

constexpr std::size_t frames_at_once = 32;

/// Makes a number between 0 and 1 from 21 of the bits.
float uniform(std::uint64_t bits, int third) {
  return (static_cast<float>(bits >> 21 * third & 0x1FFFFF) + 0.5F) / 0x200000;
}

std::complex<float> gaussian(std::uint64_t bits) {
  return std::polar(std::sqrt(-std::log(uniform(bits, 0))), 2 * std::numbers::pi_v<float> * uniform(bits, 1));
}

std::uint8_t poisson(double mean, double chance) {
  std::uint8_t count = 0;
  for (double term = std::exp(-mean); (chance -= term) > 0 && count < 254;) term *= mean / ++count;
  return count;
}

/// What a pixel's speckle is made with.
struct PixelSpeckle {
  double mean;
  float kept, fresh;  ///< The shares of the former field and of a new one.
};

std::vector<PixelSpeckle> pixels_of(const Speckle& speckle, Shape shape) {
  const std::vector<double> positions =
      speckle.depends_on_q() ? radial_positions(parse_poni(speckle.poni_text, {}), shape, "q_nm^-1")
                             : std::vector(shape.pixels(), speckle_q);
  std::vector<PixelSpeckle> pixels;
  pixels.reserve(positions.size());
  for (const double q : positions) {
    const double decay = speckle.decay_at(q);
    pixels.push_back({speckle.mean_at(q), static_cast<float>(std::exp(-decay)),
                      static_cast<float>(std::sqrt(-std::expm1(-2 * decay)))});
  }
  return pixels;
}

}  // namespace

double Speckle::mean_at(double q) const {
  return mean * std::pow(std::max(q, least_speckle_q) / speckle_q, -slope);
}

double Speckle::decay_at(double q) const {
  return decay * std::pow(std::max(q, least_speckle_q) / speckle_q, power());
}

std::vector<std::vector<std::uint8_t>> speckle_frames(const Speckle& speckle, const FrameFormat& format,
                                                      std::uint64_t seed, std::size_t count) {
  const std::size_t columns = format.shape.columns;
  const std::vector<PixelSpeckle> pixels = pixels_of(speckle, format.shape);
  const double depth = std::sqrt(speckle.contrast);
  std::vector<std::complex<float>> fields(format.shape.pixels());
  std::vector<std::vector<std::uint8_t>> frames(count);
  ProgressLine progress;
  for (std::size_t first = 0; first < count; first += frames_at_once) {
    progress.show_share("making the frames", first, count);
    const std::size_t last = std::min(count, first + frames_at_once);
    for (std::size_t id = first; id < last; ++id) frames[id].resize(fields.size());
    parallel_for(format.shape.rows, [&](std::size_t row) {
      for (std::size_t id = first; id < last; ++id) {
        const std::uint64_t start = scrambled(scrambled(seed) + id);
        for (std::size_t i = row * columns; i < (row + 1) * columns; ++i) {
          const std::uint64_t bits = scrambled(start + i);
          const auto [mean, kept, fresh] = pixels[i];
          fields[i] = id == 0 ? gaussian(bits) : kept * fields[i] + fresh * gaussian(bits);
          frames[id][i] = poisson(mean * (1 + depth * (std::norm(fields[i]) - 1)), uniform(bits, 2));
        }
      }
    });
    parallel_for(last - first, [&](std::size_t i) {
      frames[first + i] = encode_frame(format, frames[first + i]);
      frames[first + i].shrink_to_fit();
    });
  }
  return frames;
}

}  // namespace scatterd
