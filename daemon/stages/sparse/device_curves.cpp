#include "daemon/stages/sparse/device_curves.hpp"

#include "daemon/base/hash.hpp"
#include "daemon/stages/sparse/sparse_stage.hpp"

namespace scatterd {
namespace {

/// With more bins, a frame's sums would take as much time and memory as its dense form.
constexpr std::size_t most_bins = 16384;
constexpr std::size_t word = sizeof(std::uint32_t);

std::optional<DeviceCurves> make_curves(PlanInputs& inputs, const cl::Program& program) {
  const Device& device = inputs.device;
  DeviceCurves curves;
  std::vector<PixelMatrix> matrices;
  std::size_t words = 0;
  for (const IntegrationConfig& config : inputs.config.integrations) {
    const PixelMatrix& matrix = matrices.emplace_back(make_pixel_matrix(inputs, config));
    if (matrix.records.empty()) return std::nullopt;
    const bool has_errors = config.errors != ErrorModel::none;
    curves.each.push_back({.first_word = words,
                           .width = matrix.width(inputs.shape),
                           .first_bin = curves.bins,
                           .bins = to_u32(matrix.totals.size()),
                           .has_errors = has_errors,
                           .least_variance = has_errors && config.poisson_floor ? 1.0F : 0.0F,
                           .empty = static_cast<float>(config.empty)});
    words += matrix.records.size();
    curves.bins += curves.each.back().bins;
    if (curves.bins > most_bins || words * word > device.info().largest_buffer) return std::nullopt;
  }
  if (matrices.empty()) return curves;

  curves.table = Buffer(device, curves.each);
  curves.records.reserve(device, words * word);
  curves.totals.reserve(device, curves.sum_bytes());
  Queue queue(device, inputs.profile);
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    queue.upload("upload_pixel_matrix", matrices[i].records.data(), matrices[i].records.size() * word,
                 curves.records, curves.each[i].first_word * word);
  }
  queue.wait();
  const CorrectionBuffers& corrections = inputs.pixels.corrections;
  queue.clear(curves.totals, 0, curves.sum_bytes());
  queue.run_from(program, "sparse_totals", {device.groups_for(inputs.shape.pixels())}, curves.table,
                 curves.count(), curves.bins, curves.records, corrections.normalization, corrections.dark,
                 to_u32(inputs.shape.pixels()), curves.totals);
  queue.wait();
  return curves;
}

}  // namespace

const std::optional<DeviceCurves>& device_curves(PlanInputs& inputs, const cl::Program& program) {
  Hash hash;
  hash.add(std::string_view("curves on the device"));
  for (const IntegrationConfig& config : inputs.config.integrations)
    hash.add(pixel_matrix_checksum(inputs, config));
  return inputs.part(hash.value(), [&] { return make_curves(inputs, program); });
}

}  // namespace scatterd
