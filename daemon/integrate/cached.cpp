#include "daemon/integrate/cached.hpp"

#include "daemon/base/cache.hpp"
#include "daemon/base/hash.hpp"

namespace scatterd {
namespace {

constexpr std::size_t least_pixels_cached = 500'000;

std::string entry_name(const MatrixInputs& inputs, const Binning& binning, const Tuning& tuning) {
  Hash hash;
  // The build's checksum of the code that makes matrices, so that no release reads another's.
  hash.add(std::string_view(SCATTERD_MATRIX_CODE)).add(inputs.checksum);
  hash.add(binning.bins).add(binning.azimuth_bins).add(binning.unit).add(binning.split);
  for (const auto& range : {binning.radial_range, binning.azimuth_range}) {
    for (const double end : range.value_or(std::array{no_value, no_value})) hash.add(end);
  }
  hash.add(tuning.tile_width)
      .add(tuning.tile_height)
      .add(tuning.tile_pairs)
      .add(tuning.group_frames)
      .add(tuning.vector);
  return "matrix-" + hash.hex();
}

}  // namespace

TiledMatrix cached_matrix(const MatrixInputs& inputs, const Binning& binning, const Tuning& tuning,
                          std::size_t max_entries) {
  const bool cached = inputs.shape.pixels() >= least_pixels_cached;
  const std::string name = entry_name(inputs, binning, tuning);
  TiledMatrix tiled;
  if (cached && tiled.with_vectors([&](auto&... vectors) { return load_cached_vectors(name, vectors...); })) {
    return tiled;
  }
  tiled = tile_matrix(build_matrix(inputs.geometry, inputs.shape, inputs.mask, binning, max_entries),
                      inputs.shape, inputs.normalization, tuning);
  if (cached) tiled.with_vectors([&](const auto&... vectors) { store_cached_vectors(name, vectors...); });
  return tiled;
}

}  // namespace scatterd
