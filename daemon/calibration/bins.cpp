#include "daemon/calibration/bins.hpp"

#include <algorithm>

#include "daemon/calibration/corrections.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::uint32_t most_labels = 1'000'000;

Matrix given_matrix(const IntegrationConfig& integration, const GivenMatrix& given, Shape shape) {
  if (given.least_pixels > shape.pixels() || (given.exact && given.least_pixels != shape.pixels())) {
    throw InputError("the matrix {} has {} columns, but a frame of {} has {} pixels", integration.matrix,
                     given.least_pixels, to_string(shape), shape.pixels());
  }
  Matrix matrix = given.matrix;
  const auto bins = static_cast<double>(matrix.bins());
  const auto [low, high] = integration.binning.radial_range.value_or(std::array{-0.5, bins - 0.5});
  for (std::size_t bin = 0; given.matrix.radial.empty() && bin < matrix.bins(); ++bin) {
    matrix.radial.push_back(low + (static_cast<double>(bin) + 0.5) * (high - low) / bins);
  }
  return matrix;
}

}  // namespace

Binning binning_for(const IntegrationConfig& integration, const Calibration& calibration, Shape shape) {
  Binning binning = calibration.angles.applied_to(integration).binning;
  if (!calibration.axes) return binning;
  calibration.axes->check_shape(shape, "the frame");
  return with_axes_of(calibration.axes->geometry.value(), shape, combined_mask(*calibration.axes, shape),
                      binning);
}

Matrix matrix_for(const IntegrationConfig& integration, const Calibration& calibration, Shape shape,
                  const std::vector<std::uint8_t>& mask, std::size_t most_entries) {
  if (integration.needs_geometry())
    return build_matrix(calibration.geometry.value(), shape, mask,
                        binning_for(integration, calibration, shape), most_entries);
  const CorrectionImage* labels = calibration.image("regions:" + integration.name);
  Matrix matrix = labels != nullptr
                      ? matrix_of_labels(labels_of(labels->image, most_labels, labels->origin))
                      : given_matrix(integration, *calibration.matrices.at(integration.name), shape);
  for (std::size_t i = 0; i < matrix.pixels.size(); ++i) {
    if (mask[matrix.pixels[i]] != 0) matrix.weights[i] = 0;
  }
  return matrix;
}

Regions regions_for(const XpcsConfig& xpcs, const Calibration& calibration, Shape shape,
                    const std::vector<std::uint8_t>& mask) {
  if (const CorrectionImage* given = calibration.image("xpcs_regions")) {
    Regions regions{labels_of(given->image, most_xpcs_regions, given->origin)};
    regions.count = std::ranges::max(regions.labels);
    for (std::size_t i = 0; i < mask.size(); ++i) regions.labels[i] = mask[i] == 0 ? regions.labels[i] : 0;
    return regions;
  }
  const Matrix rings =
      build_matrix(calibration.geometry.value(), shape, mask, xpcs.rings.value(), shape.pixels());
  Regions regions{std::vector<std::uint32_t>(shape.pixels()), xpcs.rings.value().bins, rings.radial,
                  label_of(xpcs.rings.value().unit).units};
  for (std::uint32_t ring = 0; ring < regions.count; ++ring) {
    for (std::size_t i = rings.offsets[ring]; i < rings.offsets[ring + 1]; ++i)
      regions.labels[rings.pixels[i]] = ring + 1;
  }
  return regions;
}

}  // namespace scatterd
