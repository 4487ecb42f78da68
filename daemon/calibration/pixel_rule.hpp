#pragma once

#include <optional>

#include "scatterd/frame.hpp"

namespace scatterd {

/// Which pixel values are valid. NaN never is.
struct Validity {
  bool markers = true;  ///< Negative signed integers, and unsigned ones with all bits set, are invalid.
  std::optional<std::uint64_t> saturation;  ///< Values above this are invalid.
  std::optional<double> dummy;              ///< Values within `delta_dummy` of this are invalid.
  double delta_dummy = 0;
  std::optional<double>
      underload;  ///< Values below this are invalid, and other negative ones are no markers.
  std::uint8_t unsigned_markers = 1;  ///< So many of the highest values of an unsigned type are markers.

  bool operator==(const Validity&) const = default;
};

/// A Validity for one pixel type, in the form that kernels/pixel_rule.cl tests.
struct PixelRule {
  std::uint32_t lowest = 0, span = 0, first_dummy = 0, dummies = 0, plain = 0;

  /// Tests a pixel of a whole-number type, which has been widened to 32 bits by its sign.
  bool keeps(std::uint32_t bits) const { return bits - lowest <= span && bits - first_dummy >= dummies; }
};

/// With a `threshold`, only values at or above it are kept.
PixelRule rule_for(const Validity& validity, Dtype dtype, std::optional<double> threshold = std::nullopt);

}  // namespace scatterd
