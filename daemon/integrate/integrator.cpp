#include "daemon/integrate/integrator.hpp"

#include <algorithm>
#include <bit>

#include "daemon/base/numbers.hpp"
#include "daemon/results/results.hpp"

namespace scatterd {
namespace {

std::string_view padded_kernel(Dtype dtype, bool has_dark) {
  constexpr std::array<std::string_view, 6> names{"integrate_lut8",       "integrate_lut16",
                                                  "integrate_lut32",      "integrate_lut8_dark",
                                                  "integrate_lut16_dark", "integrate_lut32_dark"};
  return names.at(size_of(dtype) / 2 + (has_dark ? 3 : 0));
}

}  // namespace

Integration::Integration(const Device& device, const DeviceMatrix& matrix, const IntegrationConfig& given)
    : config(given), padded(std::holds_alternative<PaddedMatrix>(matrix)) {
  std::visit(
      [&](const auto& laid) {
        tiles = Buffer(device, laid.tiles);
        segments = Buffer(device, laid.segments);
        entries = Buffer(device, laid.entries);
        first_slots = Buffer(device, laid.first_slots);
        constants = Buffer(device, laid.constants);
        tile_count = to_u32(padded ? laid.segments.size() / device.tuning().ell_lanes : laid.tiles.size());
        slots = laid.first_slots.back();
        bins = to_u32(laid.first_slots.size() - 1);
      },
      matrix);
}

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
  const IntegrationConfig& config = integration.config;
  queue_.run(
      integration.padded ? padded_kernel(frames.dtype, corrections.dark.bytes() > 0) : "integrate_tiles",
      {integration.tile_count * groups}, frames.pixels, frames.stride, frames.count, frames.type_code(),
      frames.shape.rows, frames.shape.columns, rule_for(validity, frames.dtype),
      config.poisson_floor ? 1.0F : 0.0F, corrections.dark, corrections.normalization, integration.tiles,
      integration.segments, integration.entries, integration.slots, partial_, mended_);

  // A curve's bins have hundreds of slots, which several runs share; a cake's have a few.
  const std::uint32_t runs = tuning.bin_lanes * tuning.vector / tuning.group_frames;
  const std::uint32_t ways = std::min(runs, std::bit_ceil(integration.slots / integration.bins / 8));
  queue_.run("integrate_bins", {divide_up(integration.bins, runs / ways), groups}, frames.table, frames.count,
             integration.first_slots, integration.constants, partial_, mended_, integration.bins, ways,
             cl_uint{config.errors != ErrorModel::none}, static_cast<float>(config.empty), patterns,
             cl_ulong{offset / sizeof(float)});
}

}  // namespace scatterd
