#include "daemon/calibration/corrections.hpp"

#include <cmath>

namespace scatterd {
namespace {

/// Calls `change(target, value)` for each pixel of the image of `role`, if there is one.
template <class T, class Change>
void apply(const Calibration& calibration, const std::string& role, std::vector<T>& targets, Change change) {
  const CorrectionImage* correction = calibration.image(role);
  if (correction == nullptr) return;
  for (std::size_t i = 0; i < targets.size(); ++i) change(targets[i], correction->image.values[i]);
}

}  // namespace

bool is_mask(std::string_view role) {
  return role == "mask" || role.starts_with("mask:") || role == "detector_mask";
}

std::vector<std::uint8_t> combined_mask(const Calibration& calibration, Shape shape) {
  std::vector<std::uint8_t> mask = calibration.geometry ? detector_mask(*calibration.geometry, shape)
                                                        : std::vector<std::uint8_t>(shape.pixels());
  for (const auto& [role, image] : calibration.images) {
    if (!is_mask(role)) continue;
    apply(calibration, role, mask, [](std::uint8_t& masked, float value) { masked |= value != 0; });
  }
  return mask;
}

std::vector<float> normalization_of(const Calibration& calibration, Shape shape) {
  std::vector<float> factors =
      calibration.geometry ? geometric_normalization(*calibration.geometry, shape, calibration.geometric)
                           : std::vector<float>(shape.pixels(), 1);
  const auto dummy = static_cast<float>(calibration.validity.dummy.value_or(no_value));
  const auto delta = static_cast<float>(calibration.validity.delta_dummy);
  apply(calibration, "flat", factors,
        [&](float& factor, float flat) { factor *= std::abs(flat - dummy) <= delta ? 0 : flat; });
  apply(calibration, "detector_flat", factors, [](float& factor, float flat) { factor *= flat; });
  apply(calibration, "absorption", factors, [](float& factor, float absorption) { factor *= absorption; });
  apply(calibration, "variance", factors,
        [](float& factor, float variance) { factor = variance >= 0 ? factor : 0; });
  apply(calibration, "dark", factors,
        [](float& factor, float dark) { factor = std::isfinite(dark) ? factor : 0; });
  for (float& factor : factors) factor *= static_cast<float>(calibration.normalization_factor);
  for (float& factor : factors) factor = std::isfinite(factor) ? factor : 0;
  return factors;
}

}  // namespace scatterd
