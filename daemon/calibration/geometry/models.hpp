// The detectors that a PONI file can name.
#pragma once

#include <array>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// How equal modules repeat along one axis of an unbinned frame, in pixels.
struct Tiling {
  std::uint32_t module = 0;  ///< 0 if there are no modules.
  std::uint32_t gap = 0;
  std::uint32_t seam = 0;  ///< Dead pixels in the middle of each module, where two sensors meet.

  bool is_dead(std::uint32_t index) const;
};

enum class Trait : std::uint8_t {
  none,
  round,         ///< Only the inscribed circle is sensitive.
  wide_borders,  ///< The pixels on both sides of a border between modules are twice as wide.
  tapered,       ///< Pixels that a spline moves out of its valid region are not sensitive.
};

/// The properties that all sizes of one detector type share. Pairs are {rows, columns}.
struct Family {
  std::array<double, 2> pixel_um{};  ///< Unbinned.
  std::array<Tiling, 2> tiling{};
  Trait trait = Trait::none;
};

struct Model {
  std::string_view names;  ///< pyFAI's class name, then any aliases, with `|` between them.
  Family family;
  Shape shape;                ///< Unbinned.
  std::uint32_t binning = 1;  ///< What is assumed when no pixel size is given.

  std::string_view name() const { return names.substr(0, names.find('|')); }
};

/// The models of that name or alias, in any letter case and spacing: none if it is unknown, and several
/// for a detector that has several frame sizes, the usual one first.
std::vector<Model> models_named(std::string_view name);

}  // namespace scatterd
