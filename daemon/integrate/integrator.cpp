#include "daemon/integrate/integrator.hpp"

#include <algorithm>
#include <bit>

#include "daemon/base/numbers.hpp"
#include "daemon/results/results.hpp"

namespace scatterd {

Integration::Integration(const Device& device, const TiledMatrix& matrix, const IntegrationConfig& config)
    : tiles(device, matrix.tiles),
      segments(device, matrix.segments),
      entries(device, matrix.entries),
      first_slots(device, matrix.first_slots),
      constants(device, matrix.constants),
      tile_count(to_u32(matrix.tiles.size())),
      slots(to_u32(matrix.segments.size())),
      bins(to_u32(matrix.first_slots.size() - 1)),
      errors(config.errors != ErrorModel::none),
      empty(static_cast<float>(config.empty)) {}

std::size_t Integration::matrix_bytes() const {
  return tiles.bytes() + segments.bytes() + entries.bytes() + first_slots.bytes() + constants.bytes();
}

std::size_t Integration::pattern_bytes() const {
  return pattern_arrays.size() * bins * sizeof(float);
}

std::size_t Integration::partial_bytes(const Tuning& tuning, std::size_t frames) const {
  return round_up(frames, tuning.group_frames) * slots * 2 * sizeof(float);
}

void Integrator::reserve(const Integration& integration, std::size_t frames) {
  const std::size_t bytes = integration.partial_bytes(queue_.device().tuning(), frames);
  partial_.reserve(queue_.device(), bytes);
  mended_.reserve(queue_.device(), bytes);
}

void Integrator::integrate(const DenseFrames& frames, const Validity& validity,
                           const CorrectionBuffers& corrections, const Integration& integration,
                           const Buffer& patterns, std::size_t offset) {
  const Tuning& tuning = queue_.device().tuning();
  reserve(integration, frames.count);
  const std::size_t groups = divide_up(frames.count, tuning.group_frames);
  queue_.run("integrate_tiles", {integration.tile_count * groups}, frames.pixels, frames.stride, frames.count,
             frames.type_code(), frames.shape.rows, frames.shape.columns, rule_for(validity, frames.dtype),
             corrections.dark, corrections.normalization, integration.tiles, integration.segments,
             integration.entries, integration.slots, partial_, mended_);

  // A curve's bins have hundreds of slots, which several runs share; a cake's have a few.
  const std::uint32_t runs = tuning.bin_lanes * tuning.vector / tuning.group_frames;
  const std::uint32_t ways = std::min(runs, std::bit_ceil(integration.slots / integration.bins / 8));
  queue_.run("integrate_bins", {divide_up(integration.bins, runs / ways), groups}, frames.table, frames.count,
             integration.first_slots, integration.constants, partial_, mended_, integration.bins, ways,
             cl_uint{integration.errors}, integration.empty, patterns, cl_ulong{offset / sizeof(float)});
}

}  // namespace scatterd
