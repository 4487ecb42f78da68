// The field of a pixel is complex and Gaussian, and keeps exp(-decay) of itself from frame to frame.
#include "tools/scatter/simulation/speckle.hpp"

#include <algorithm>
#include <complex>
#include <numbers>

#include "daemon/base/parallel.hpp"
#include "proto/codecs/codecs.hpp"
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

}  // namespace

std::vector<std::vector<std::uint8_t>> speckle_frames(const Speckle& speckle, const FrameFormat& format,
                                                      std::uint64_t seed, std::size_t count) {
  const std::size_t columns = format.shape.columns;
  const auto kept = static_cast<float>(std::exp(-speckle.decay));
  const auto fresh = static_cast<float>(std::sqrt(-std::expm1(-2 * speckle.decay)));
  const double depth = std::sqrt(speckle.contrast);
  std::vector<std::complex<float>> fields(format.shape.pixels());
  std::vector<std::vector<std::uint8_t>> frames(count);
  for (std::size_t first = 0; first < count; first += frames_at_once) {
    const std::size_t last = std::min(count, first + frames_at_once);
    for (std::size_t id = first; id < last; ++id) frames[id].resize(fields.size());
    parallel_for(format.shape.rows, [&](std::size_t row) {
      for (std::size_t id = first; id < last; ++id) {
        const std::uint64_t start = scrambled(scrambled(seed) + id);
        for (std::size_t i = row * columns; i < (row + 1) * columns; ++i) {
          const std::uint64_t bits = scrambled(start + i);
          fields[i] = id == 0 ? gaussian(bits) : kept * fields[i] + fresh * gaussian(bits);
          frames[id][i] = poisson(speckle.mean * (1 + depth * (std::norm(fields[i]) - 1)), uniform(bits, 2));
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
