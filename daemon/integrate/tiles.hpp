// The matrix regrouped by tile of the image, as kernels/integrate.cl reads it.
#pragma once

#include <array>

#include "daemon/geometry/matrix.hpp"
#include "daemon/opencl/tuning.hpp"

namespace scatterd {

struct TiledMatrix {
  struct Tile {
    std::uint32_t row, column;
    std::uint32_t first_segment, segments;
    std::uint32_t first_pair, pairs;
  };
  /// Entries of one bin in one tile.
  struct Segment {
    std::uint32_t slot;  ///< Where its sums go; the slots of a bin are adjacent.
    std::uint16_t first_pair, pairs;
  };
  struct Entry {
    std::uint32_t place;  ///< Of its pixel in the staged tile.
    float weight;
  };

  std::vector<Tile> tiles;  ///< None is empty; one with too many entries stands several times.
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

/// Leaves out the entries of no weight, and the pixels whose `normalization` is 0.
TiledMatrix tile_matrix(const Matrix& matrix, Shape shape, const std::vector<float>& normalization,
                        const Tuning& tuning);

}  // namespace scatterd
