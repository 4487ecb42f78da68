#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace scatterd {

/// The arrays that the csr_tiled and ell layouts share. Their kernels write one partial sum for each bin's
/// segment in a tile, into a *slot*. The slots of a bin are adjacent.
template <class TileType, class SegmentType, class EntryType>
struct TiledLayout {
  using Tile = TileType;
  using Segment = SegmentType;
  using Entry = EntryType;

  std::vector<Tile> tiles;
  std::vector<Segment> segments;
  std::vector<Entry> entries;
  std::vector<std::uint32_t> first_slots;       ///< Each bin's first slot, and then the total.
  std::vector<std::array<float, 2>> constants;  ///< Each slot's normalization and count.
  std::vector<double> radial, azimuthal;

  /// Calls `visit` with all the vectors.
  template <class Visit>
  auto with_vectors(Visit visit) {
    return visit(tiles, segments, entries, first_slots, constants, radial, azimuthal);
  }
};

}  // namespace scatterd
