#include "daemon/stages/integrate/matrix_cache.hpp"

#include "daemon/base/cache.hpp"
#include "daemon/base/hash.hpp"

namespace scatterd {
namespace {

constexpr std::size_t least_pixels_cached = 500'000;

Hash hash_of(const MatrixInputs& inputs, const Binning& binning) {
  Hash hash;
  // The build supplies a checksum of the code that makes matrices, so a change to it invalidates the cache.
  hash.add(std::string_view(SCATTERD_MATRIX_CODE)).add(inputs.checksum);
  hash.add(binning.bins).add(binning.azimuth_bins).add(binning.unit).add(binning.split).add(binning.spacing);
  const SecondAxis second = binning.second_axis.value_or(SecondAxis());
  const Grazing grazing = binning.grazing.value_or(Grazing());
  hash.add(second.unit).add(second.bins);
  hash.add(grazing.incidence_deg).add(grazing.tilt_deg).add(grazing.sample_orientation);
  for (const auto& range :
       {binning.radial_range, binning.azimuth_range, binning.azimuth_extent, second.range}) {
    for (const double end : range.value_or(std::array{no_value, no_value})) hash.add(end);
  }
  return hash;
}

std::string entry_name(const MatrixInputs& inputs, const Binning& binning, MatrixLayout layout,
                       const Tuning& tuning) {
  Hash hash = hash_of(inputs, binning);
  const auto sizes =
      layout == MatrixLayout::lut
          ? std::array{tuning.ell_lanes, tuning.ell_depth, tuning.ell_quads, tuning.ell_rows, 0U}
          : std::array{tuning.tile_width, tuning.tile_height, tuning.tile_pairs, tuning.group_frames,
                       tuning.vector};
  for (const std::uint32_t size : sizes) hash.add(size);
  hash.add(layout).add(tuning.row_lanes);
  return "matrix-" + hash.hex();
}

}  // namespace

DeviceMatrix cached_matrix(const MatrixInputs& inputs, const Binning& binning, MatrixLayout layout,
                           const Tuning& tuning, std::size_t max_entries) {
  const bool cached = inputs.factors.shape.pixels() >= least_pixels_cached;
  const std::string name = entry_name(inputs, binning, layout, tuning);
  DeviceMatrix matrix = empty_matrix(layout);
  const auto with_vectors = [&](auto visit) {
    return std::visit([&](auto& laid) { return laid.with_vectors(visit); }, matrix);
  };
  if (cached && with_vectors([&](auto&... vectors) { return load_cached_vectors(name, vectors...); }))
    return matrix;
  matrix = lay_out(build_matrix(inputs.geometry, inputs.factors.shape, inputs.mask, binning, max_entries),
                   layout, inputs.factors, tuning);
  if (cached) with_vectors([&](const auto&... vectors) { store_cached_vectors(name, vectors...); });
  return matrix;
}

PixelMatrix cached_pixel_matrix(const MatrixInputs& inputs, const Binning& binning, std::size_t max_entries) {
  const bool cached = inputs.factors.shape.pixels() >= least_pixels_cached;
  const std::string name = "pixel-matrix-" + hash_of(inputs, binning).hex();
  PixelMatrix matrix;
  if (cached && load_cached_vectors(name, matrix.records, matrix.totals)) return matrix;
  matrix = pixel_matrix(
      build_matrix(inputs.geometry, inputs.factors.shape, inputs.mask, binning, max_entries), inputs.factors);
  if (cached) store_cached_vectors(name, matrix.records, matrix.totals);
  return matrix;
}

}  // namespace scatterd
