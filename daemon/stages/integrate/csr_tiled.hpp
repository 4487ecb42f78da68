// The matrix regrouped by tile of the image, as kernels/integrate/csr_tiled.cl reads it.
#pragma once

#include "daemon/base/opencl/tuning.hpp"
#include "daemon/calibration/geometry/matrix.hpp"
#include "daemon/stages/integrate/tiled_layout.hpp"

namespace scatterd {

/// The work of one work-group. Empty tiles are omitted, and one with too many entries is listed in parts.
struct ImageTile {
  std::uint32_t row, column;
  std::uint32_t first_segment, segments;
  std::uint32_t first_pair, pairs;
};

/// The entries of one bin in one tile, stored in pairs.
struct TileSegment {
  std::uint32_t slot;
  std::uint16_t first_pair, pairs;
};

struct TileEntry {
  std::uint32_t place;  ///< The pixel's offset in the kernel's local copy of the tile.
  float weight;
};

using TiledMatrix = TiledLayout<ImageTile, TileSegment, TileEntry>;

/// Leaves out the entries of zero weight, and the pixels whose `normalization` is 0.
TiledMatrix tile_matrix(const Matrix& matrix, Shape shape, const std::vector<float>& normalization,
                        const Tuning& tuning);

}  // namespace scatterd
