#include "daemon/stages/sparse/sparse_stage.hpp"

#include <algorithm>

#include "daemon/base/hash.hpp"
#include "daemon/calibration/bins.hpp"
#include "daemon/config/changes.hpp"
#include "daemon/config/second_axis.hpp"
#include "daemon/stages/integrate/matrix_cache.hpp"
#include "daemon/stages/integrate/pixel_factors.hpp"
#include "daemon/stages/route.hpp"

namespace scatterd {
namespace {

/// Smaller frames are quick on the dense route too, and need not wait for a second matrix.
constexpr std::size_t least_pixels = std::size_t{1} << 16;
/// A frame is sparse if it has at least this many pixels for each encoded byte. That is up to about 3% lit.
constexpr std::size_t least_pixels_per_byte = 8;

std::uint64_t checksum_of_pixels(PlanInputs& inputs) {
  const CorrectionImage* dark = inputs.calibration.image("dark");
  return Hash()
      .add(inputs.calibration.geometry.value().checksum)
      .add(inputs.mask_checksum)
      .add(inputs.prepare_corrections())
      .add(dark != nullptr ? dark->checksum : 0)
      .value();
}

bool is_plain_curve(const IntegrationConfig& integration) {
  return integration.needs_geometry() && second_bins(integration.binning) == 0 &&
         !needs_statistics(integration);
}

std::unique_ptr<const Stage> make(PlanInputs& inputs, const std::shared_ptr<const void>& /*compiled*/) {
  if (inputs.shape.pixels() < least_pixels ||
      !std::ranges::all_of(inputs.config.integrations, is_plain_curve))
    return nullptr;
  if (inputs.device.info().is_cpu()) return make_native_sparse_stage(inputs);
  return make_device_sparse_stage(inputs);
}

}  // namespace

constinit const StageType sparse_stage{
    .name = "sparse", .gives = curves | event_lists, .is_shortcut = true, .make = make};

bool SparseStage::is_sparse(const FrameFormat& format, std::size_t encoded_bytes) {
  return format.encoding == Encoding::events ||
         encoded_bytes * least_pixels_per_byte <= format.shape.pixels();
}

bool SparseStage::takes(const FrameFormat& format, std::size_t encoded_bytes,
                        const Validity& validity) const {
  const bool can_list = format.encoding == Encoding::events ||
                        codec_of(format.encoding).device_decoder == DeviceDecoder::bitshuffle_lz4;
  return can_list && is_sparse(format, encoded_bytes) && format.dtype != Dtype::float32 &&
         rule_for(validity, format.dtype).keeps(0);
}

std::uint64_t pixel_matrix_checksum(PlanInputs& inputs, const IntegrationConfig& integration) {
  const std::shared_ptr<const Calibration>& axes = inputs.calibration.axes;
  return Hash()
      .add(std::string_view("by pixel"))
      .add(checksum_of_pixels(inputs))
      .add(integration.name)
      .add(section_of(inputs.config.json, "integrations"))
      .add(axes ? axes->checksum() : 0)
      .add(inputs.calibration.angles.checksum())
      .value();
}

PixelMatrix make_pixel_matrix(PlanInputs& inputs, const IntegrationConfig& integration) {
  const Clock::time_point start = Clock::now();
  const Calibration& calibration = inputs.calibration;
  const PixelFactors factors = pixel_factors(inputs);
  PixelMatrix matrix = cached_pixel_matrix(
      {calibration.geometry.value(), inputs.mask, factors, checksum_of_pixels(inputs)},
      binning_for(integration, calibration, inputs.shape), inputs.config.limits.matrix_entries);
  inputs.profile.record_since("prepare_pixel_matrix", start);
  return matrix;
}

}  // namespace scatterd
