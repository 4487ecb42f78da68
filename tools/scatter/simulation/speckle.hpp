#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// The q at which a speckle has its stated mean and decay, in 1/nm.
inline constexpr double speckle_q = 28;
/// Nearer the beam than this, the mean and the decay change no further.
inline constexpr double least_speckle_q = speckle_q / 2;

/// Every pixel has a speckle of its own, with g2 = 1 + contrast exp(-2 decay lag).
struct Speckle {
  double mean = 0.1;  ///< Counts in a pixel and frame.
  double contrast = 0.5;
  double decay = 0.01;  ///< For each frame.
  double slope = 0;     ///< The mean goes with q^-slope.
  /// The decay goes with q to this power. The default is 2, as in diffusion, if there is a slope, and else 0.
  std::optional<double> decay_power;
  std::string poni_text;  ///< Gives the pixels their q.

  double power() const { return decay_power.value_or(slope != 0 ? 2 : 0); }
  bool depends_on_q() const { return slope != 0 || power() != 0; }
  double mean_at(double q) const;
  double decay_at(double q) const;
};

/// Gives frames 0 to `count` - 1, encoded in `format`, whose pixels must have 8 bits.
std::vector<std::vector<std::uint8_t>> speckle_frames(const Speckle& speckle, const FrameFormat& format,
                                                      std::uint64_t seed, std::size_t count);

}  // namespace scatterd
