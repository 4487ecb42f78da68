#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace scatterd {

enum class Split : std::uint8_t { no, bbox, full };

/// Logarithmic bins have edges in a constant ratio. Their axis is still in the unit.
enum class Spacing : std::uint8_t { linear, log };

/// The second axis of a map, in place of a cake's azimuth.
struct SecondAxis {
  std::string unit;
  std::uint32_t bins = 0;  ///< With 0 the result is a line cut, of the pixels in `range`.
  std::optional<std::array<double, 2>> range;

  bool operator==(const SecondAxis&) const = default;
};

/// How a film or a fibre lies in the beam, as pyFAI's fibre units take it.
struct Grazing {
  double incidence_deg = 0, tilt_deg = 0;
  std::uint32_t sample_orientation = 1;  ///< 1 to 8.

  bool operator==(const Grazing&) const = default;
};

/// How pixels are sorted into bins; the meanings and defaults are pyFAI's.
struct Binning {
  std::uint32_t bins = 1000;
  std::string unit = "q_nm^-1";  ///< Spelled as `canonical_unit` gives it.
  Split split = Split::bbox;
  std::optional<std::array<double, 2>> radial_range;   ///< In `unit`.
  std::optional<std::array<double, 2>> azimuth_range;  ///< In degrees.
  std::uint32_t azimuth_bins = 0;                      ///< 0 for a curve, more for a cake.
  /// Without an `azimuth_range`, a cake's axis covers this instead of the detector's extent. No key sets it;
  /// it keeps the axis of an open series across a reload.
  std::optional<std::array<double, 2>> azimuth_extent;
  Spacing spacing = Spacing::linear;
  std::optional<SecondAxis> second_axis;
  std::optional<Grazing> grazing;

  bool operator==(const Binning&) const = default;
};

/// pyFAI's spelling of a radial unit given in any letter case; throws InputError, listing the known ones.
std::string canonical_unit(std::string_view name);

/// How NeXus labels an axis in a canonical unit: {"q", "1/nm"}.
struct AxisLabel {
  std::string quantity;
  std::string units;
};
AxisLabel label_of(std::string_view unit);

}  // namespace scatterd
