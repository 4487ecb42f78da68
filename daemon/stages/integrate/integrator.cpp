#include "daemon/stages/integrate/integrator.hpp"

#include <algorithm>
#include <bit>

#include "daemon/base/numbers.hpp"

namespace scatterd {
namespace {

std::string_view ell_kernel(Dtype dtype, bool has_dark) {
  constexpr std::array<std::string_view, 6> names{"integrate_lut8",       "integrate_lut16",
                                                  "integrate_lut32",      "integrate_lut8_dark",
                                                  "integrate_lut16_dark", "integrate_lut32_dark"};
  return names.at(size_of(dtype) / 2 + (has_dark ? 3 : 0));
}

/// This must match RowRule in kernels/integrate/csr_by_bin.cl.
struct RowRule {
  std::uint32_t model, cycles, chauvenet, median;
  float least_variance, threshold, low_quantile, high_quantile, empty, peak_sigmas;
};

RowRule row_rule(const IntegrationConfig& config, double peak_sigmas) {
  const SigmaClipConfig clip = config.sigma_clip.value_or(SigmaClipConfig{.cycles = 0});
  const auto [low, high] = config.median.value_or(MedianConfig()).quantiles;
  const auto single = [](double value) { return static_cast<float>(value); };
  return {static_cast<std::uint32_t>(config.errors),
          clip.cycles,
          clip.chauvenet,
          config.median.has_value(),
          config.poisson_floor ? 1.0F : 0.0F,
          single(clip.threshold),
          single(low),
          single(high),
          single(config.empty),
          single(peak_sigmas)};
}

template <class LaidOutMatrix>
void take_matrix(Integration& integration, const Device& device, const LaidOutMatrix& laid) {
  const bool is_ell = std::is_same_v<LaidOutMatrix, EllMatrix>;
  integration.layout = is_ell ? MatrixLayout::lut : MatrixLayout::csr;
  integration.tiles = Buffer(device, laid.tiles);
  integration.segments = Buffer(device, laid.segments);
  integration.first_slots = Buffer(device, laid.first_slots);
  integration.constants = Buffer(device, laid.constants);
  integration.groups = to_u32(is_ell ? laid.segments.size() / device.tuning().ell_lanes : laid.tiles.size());
  integration.slots = laid.first_slots.back();
  integration.bins = to_u32(laid.first_slots.size() - 1);
  integration.arrays = (1U << usual_arrays) - 1;
}

void take_matrix(Integration& integration, const Device& device, const ByBinMatrix& laid) {
  integration.layout = MatrixLayout::rows;
  integration.tiles = Buffer(device, laid.first_steps);
  integration.pixels = Buffer(device, laid.pixels);
  integration.extras = Buffer(device, laid.extras);
  if (integration.config.sigma_clip) integration.bin_of_pixel = Buffer(device, laid.bin_of_pixel);
  integration.groups = to_u32(laid.first_steps.size() - 1);
  integration.bins = laid.sizes.at(0);
  integration.ways = laid.sizes.at(1);
  integration.arrays = all_pattern_arrays;
}

}  // namespace

Integration::Integration(const Device& device, const DeviceMatrix& matrix, IntegrationConfig given)
    : config(std::move(given)) {
  std::visit(
      [&](const auto& laid) {
        take_matrix(*this, device, laid);
        entries = Buffer(device, laid.entries);
      },
      matrix);
}

std::size_t Integration::matrix_bytes() const {
  return tiles.bytes() + segments.bytes() + entries.bytes() + first_slots.bytes() + constants.bytes() +
         pixels.bytes() + extras.bytes() + bin_of_pixel.bytes();
}

std::size_t Integration::partial_bytes(const Tuning& tuning, std::size_t frames) const {
  return round_up(frames, tuning.group_frames) * slots * 2 * sizeof(float);
}

void Integrator::reserve(const Integration& integration, std::size_t frames) {
  const std::size_t bytes = integration.partial_bytes(queue_.device().tuning(), frames);
  partial_.reserve(queue_.device(), bytes);
  recomputed_.reserve(queue_.device(), bytes);
}

void Integrator::integrate(const DenseFrames& frames, const Validity& validity,
                           const CorrectionBuffers& corrections, const Integration& integration,
                           ColumnPlace place, std::optional<double> peak_sigmas) {
  const PixelRule rule = rule_for(validity, frames.dtype);
  if (integration.layout != MatrixLayout::rows) return sum(frames, rule, corrections, integration, place);
  if (peak_sigmas)
    cuts_.reserve(queue_.device(),
                  std::size_t{std::bit_ceil(frames.count)} * integration.bins * sizeof(float));
  // On a GPU adjacent groups take the same bins of all frames, so the matrix is read from its memory only
  // once.
  const std::uint32_t together = queue_.device().info().is_cpu() ? 1 : frames.count;
  queue_.run("integrate_rows", {std::size_t{integration.groups} * together, frames.count / together},
             together, frames.pixels, frames.stride, frames.type_code(), rule, frames.table,
             integration.tiles, integration.pixels, integration.entries, integration.extras,
             corrections.variance, integration.bins, integration.ways,
             row_rule(integration.config, peak_sigmas.value_or(0)), place.buffer,
             cl_ulong{place.offset / sizeof(float)}, peak_sigmas ? cuts_ : Buffer());
}

void Integrator::sum(const DenseFrames& frames, const PixelRule& rule, const CorrectionBuffers& corrections,
                     const Integration& integration, ColumnPlace place) {
  const Tuning& tuning = queue_.device().tuning();
  reserve(integration, frames.count);
  const std::size_t groups = divide_up(frames.count, tuning.group_frames);
  const IntegrationConfig& config = integration.config;
  queue_.run(integration.layout == MatrixLayout::lut ? ell_kernel(frames.dtype, corrections.dark.bytes() > 0)
                                                     : "integrate_tiles",
             {integration.groups * groups}, frames.pixels, frames.stride, frames.count, frames.type_code(),
             frames.shape.rows, frames.shape.columns, rule, config.poisson_floor ? 1.0F : 0.0F,
             corrections.dark, corrections.normalization, integration.tiles, integration.segments,
             integration.entries, integration.slots, partial_, recomputed_);

  // A bin of a curve has hundreds of partial sums, so several runs of lanes share the adding. A bin of a cake
  // has only a few.
  const std::uint32_t runs = tuning.bin_lanes * tuning.vector / tuning.group_frames;
  const std::uint32_t ways = std::min(runs, std::bit_ceil(integration.slots / integration.bins / 8));
  queue_.run("integrate_bins", {divide_up(integration.bins, runs / ways), groups}, frames.table, frames.count,
             integration.first_slots, integration.constants, partial_, recomputed_, integration.bins, ways,
             cl_uint{config.errors != ErrorModel::none}, static_cast<float>(config.empty),
             to_u32(integration.arrays.to_ulong()), place.buffer, cl_ulong{place.offset / sizeof(float)});
}

}  // namespace scatterd
