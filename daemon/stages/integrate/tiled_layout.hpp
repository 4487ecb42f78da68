#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace scatterd {

/// A matrix as a kernel reads it. The kernel leaves partial sums in *slots*; those of a bin are adjacent.
template <class TileType, class SegmentType, class EntryType>
struct TiledLayout {
  using Tile = TileType;
  using Segment = SegmentType;
  using Entry = EntryType;

  std::vector<Tile> tiles;
  std::vector<Segment> segments;
  std::vector<Entry> entries;
  std::vector<std::uint32_t> first_slots;       ///< One more than bins.
  std::vector<std::array<float, 2>> constants;  ///< Each slot's normalization and count.
  std::vector<double> radial, azimuthal;

  /// Calls `visit` with all the vectors.
  template <class Visit>
  auto with_vectors(Visit visit) {
    return visit(tiles, segments, entries, first_slots, constants, radial, azimuthal);
  }
};

}  // namespace scatterd
