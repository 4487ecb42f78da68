#include "daemon/stages/integrate/csr_tiled.hpp"

#include <algorithm>
#include <utility>

#include "daemon/base/numbers.hpp"

namespace scatterd {
namespace {

/// In entries. A short segment keeps its float32 sum precise, and always fits within `Tuning::tile_pairs`.
constexpr std::uint32_t longest_segment = 128;

/// Walks the matrix twice, bin by bin: to measure each tile, and then to fill it.
class Tiler {
 public:
  Tiler(const Matrix& matrix, Shape shape, const std::vector<float>& normalization, const Tuning& tuning)
      : matrix_(matrix),
        shape_(shape),
        normalization_(normalization),
        tuning_(tuning),
        across_(to_u32(divide_up(shape.columns, tuning.tile_width))),
        pitch_(tuning.group_frames + (tuning.vector == 1 ? 1 : 0)),
        cursors_(across_ * divide_up(shape.rows, tuning.tile_height)) {}

  TiledMatrix run() && {
    measure();
    const std::vector<Cursor> starts = cursors_;
    fill();
    for (std::size_t tile = 0; tile < starts.size(); ++tile) list_tile(to_u32(tile), starts[tile]);
    result_.radial = matrix_.radial;
    result_.azimuthal = matrix_.azimuthal;
    return std::move(result_);
  }

 private:
  /// The write position in a tile, and the bin and length of the tile's last segment.
  struct Cursor {
    std::uint32_t entries = 0, segments = 0;
    std::uint32_t bin = ~0U, length = 0;
  };

  /// Calls `take(cursor, place, pixel, weight)` for each entry of `bin`, with the cursor moved past it.
  template <class Take>
  void walk(std::uint32_t bin, Take take) {
    for (std::uint32_t i = matrix_.offsets[bin]; i < matrix_.offsets[bin + 1]; ++i) {
      const std::uint32_t pixel = matrix_.pixels[i];
      if (matrix_.weights[i] == 0 || normalization_[pixel] == 0) continue;
      const std::uint32_t row = pixel / shape_.columns;
      const std::uint32_t column = pixel % shape_.columns;
      Cursor& cursor = cursors_[row / tuning_.tile_height * across_ + column / tuning_.tile_width];
      if (cursor.bin != bin || cursor.length == longest_segment) {
        cursor = {to_u32(round_up(cursor.entries, 2)), cursor.segments + 1, bin, 0};
      }
      ++cursor.entries;
      ++cursor.length;
      const std::uint32_t in_tile =
          row % tuning_.tile_height * tuning_.tile_width + column % tuning_.tile_width;
      take(cursor, in_tile * pitch_, pixel, matrix_.weights[i]);
    }
  }

  void measure() {
    for (std::uint32_t bin = 0; bin < matrix_.bins(); ++bin) walk(bin, [](auto&&...) {});
    Cursor next;
    for (Cursor& cursor : cursors_) {
      const Cursor size = std::exchange(cursor, next);
      next.entries += to_u32(round_up(size.entries, 2));
      next.segments += size.segments;
    }
    result_.entries.assign(next.entries, {tuning_.tile_width * tuning_.tile_height * pitch_, 0});
    result_.segments.resize(next.segments);
    result_.constants.reserve(next.segments);
  }

  void fill() {
    std::vector<std::array<double, 2>> sums;
    for (std::uint32_t bin = 0; bin < matrix_.bins(); ++bin) {
      const std::uint32_t first_slot = result_.first_slots.emplace_back(to_u32(result_.constants.size()));
      sums.clear();
      walk(bin, [&](const Cursor& cursor, std::uint32_t place, std::uint32_t pixel, float weight) {
        TiledMatrix::Segment& segment = result_.segments[cursor.segments - 1];
        if (cursor.length == 1) {
          segment.slot = first_slot + to_u32(sums.size());
          sums.emplace_back();
        }
        segment.pairs = static_cast<std::uint16_t>(divide_up(cursor.length, 2));
        result_.entries[cursor.entries - 1] = {place, weight};
        sums[segment.slot - first_slot][0] += double{weight} * normalization_[pixel];
        sums[segment.slot - first_slot][1] += weight;
      });
      for (const auto& [factor, count] : sums) {
        result_.constants.push_back({static_cast<float>(factor), static_cast<float>(count)});
      }
    }
    result_.first_slots.push_back(to_u32(result_.constants.size()));
  }

  void list_tile(std::uint32_t index, const Cursor& start) {
    std::uint32_t pair = start.entries / 2;
    for (std::uint32_t i = start.segments; i < cursors_[index].segments; ++i) {
      TiledMatrix::Segment& segment = result_.segments[i];
      if (i == start.segments || result_.tiles.back().pairs + segment.pairs > tuning_.tile_pairs) {
        result_.tiles.push_back(
            {index / across_ * tuning_.tile_height, index % across_ * tuning_.tile_width, i, 0, pair, 0});
      }
      TiledMatrix::Tile& tile = result_.tiles.back();
      segment.first_pair = static_cast<std::uint16_t>(tile.pairs);
      tile.segments += 1;
      tile.pairs += segment.pairs;
      pair += segment.pairs;
    }
  }

  const Matrix& matrix_;
  Shape shape_;
  const std::vector<float>& normalization_;
  const Tuning& tuning_;
  std::uint32_t across_, pitch_;
  std::vector<Cursor> cursors_;
  TiledMatrix result_;
};

}  // namespace

TiledMatrix tile_matrix(const Matrix& matrix, Shape shape, const std::vector<float>& normalization,
                        const Tuning& tuning) {
  return Tiler(matrix, shape, normalization, tuning).run();
}

}  // namespace scatterd
