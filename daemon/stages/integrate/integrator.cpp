#include "daemon/stages/integrate/integrator.hpp"

#include <algorithm>
#include <bit>

#include "daemon/base/numbers.hpp"
#include "daemon/stages/integrate/windows.hpp"
#include "scatterd/patterns.hpp"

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
  integration.arrays = usual_arrays;
}

void take_matrix(Integration& integration, const Device& device, const ByBinMatrix& laid) {
  integration.layout = MatrixLayout::rows;
  integration.tiles = Buffer(device, laid.first_steps);
  if (integration.config.sigma_clip) integration.bin_of_pixel = Buffer(device, laid.bin_of_pixel);
  integration.groups = to_u32(laid.first_steps.size() - 1);
  integration.bins = laid.sizes.at(0);
  integration.ways = laid.sizes.at(1);
  integration.arrays = pattern_arrays.size();
}

}  // namespace

Integration::Integration(const Device& device, const DeviceMatrix& matrix, IntegrationConfig given)
    : config(std::move(given)) {
  std::visit(
      [&](const auto& laid) {
        take_matrix(*this, device, laid);
        entries = Buffer(device, laid.entries);
        const WindowWeights windows = weigh_windows(config.windows, laid.radial);
        window_ranges = Buffer(device, windows.ranges);
        window_weights = Buffer(device, windows.weights);
      },
      matrix);
}

std::size_t Integration::matrix_bytes() const {
  return tiles.bytes() + segments.bytes() + entries.bytes() + first_slots.bytes() + constants.bytes() +
         bin_of_pixel.bytes() + window_weights.bytes();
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
  queue_.run("integrate_rows", {integration.groups, frames.count}, frames.pixels, frames.stride,
             frames.type_code(), rule, frames.table, integration.tiles, integration.entries,
             corrections.variance, integration.bins, integration.ways,
             row_rule(integration.config, peak_sigmas.value_or(0)), place.buffer,
             cl_ulong{place.offset / sizeof(float)}, peak_sigmas ? cuts_ : Buffer());
}

void Integrator::measure_windows(const Integration& integration, std::uint32_t frames, ColumnPlace from,
                                 ColumnPlace to) {
  queue_.run("window_areas",
             {divide_up(frames, queue_.device().tuning().map_lanes), integration.config.windows.size()},
             from.buffer, cl_ulong{from.offset / sizeof(float)}, frames, integration.arrays, integration.bins,
             integration.window_ranges, integration.window_weights, to.buffer, to.first<double>(),
             to.step<double>());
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
             cl_uint{config.errors != ErrorModel::none}, static_cast<float>(config.empty), place.buffer,
             cl_ulong{place.offset / sizeof(float)});
}

}  // namespace scatterd
