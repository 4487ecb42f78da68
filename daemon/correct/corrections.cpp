#include "daemon/correct/corrections.hpp"

#include <cmath>

namespace scatterd {
namespace {

/// Calls `change(target, value)` for each pixel of the image of `role`, if there is one.
template <class T, class Change>
void apply(const Setup& setup, const std::string& role, std::vector<T>& targets, Change change) {
  const CorrectionImage* correction = setup.image(role);
  if (correction == nullptr) return;
  for (std::size_t i = 0; i < targets.size(); ++i) change(targets[i], correction->image.values[i]);
}

}  // namespace

std::vector<std::uint8_t> combined_mask(const Setup& setup, Shape shape) {
  std::vector<std::uint8_t> mask =
      setup.geometry ? detector_mask(*setup.geometry, shape) : std::vector<std::uint8_t>(shape.pixels());
  for (const char* role : {"mask", "detector_mask"}) {
    apply(setup, role, mask, [](std::uint8_t& masked, float value) { masked |= value != 0; });
  }
  return mask;
}

std::vector<float> normalization_of(const Setup& setup, Shape shape) {
  std::vector<float> factors = setup.geometry
                                   ? geometric_normalization(*setup.geometry, shape, setup.geometric)
                                   : std::vector<float>(shape.pixels(), 1);
  const auto dummy = static_cast<float>(setup.validity.dummy.value_or(no_value));
  const auto delta = static_cast<float>(setup.validity.delta_dummy);
  apply(setup, "flat", factors,
        [&](float& factor, float flat) { factor *= std::abs(flat - dummy) <= delta ? 0 : flat; });
  apply(setup, "detector_flat", factors, [](float& factor, float flat) { factor *= flat; });
  apply(setup, "absorption", factors, [](float& factor, float absorption) { factor *= absorption; });
  apply(setup, "variance", factors,
        [](float& factor, float variance) { factor = variance >= 0 ? factor : 0; });
  apply(setup, "dark", factors, [](float& factor, float dark) { factor = std::isfinite(dark) ? factor : 0; });
  for (float& factor : factors) factor = std::isfinite(factor) ? factor : 0;
  return factors;
}

}  // namespace scatterd
