#include "scatterd/config.hpp"

#include <algorithm>

namespace scatterd {

bool Config::needs_geometry() const {
  return std::ranges::any_of(integrations, &IntegrationConfig::needs_geometry) || (xpcs && xpcs->rings) ||
         corrections.polarization || corrections.absolute_solid_angle;
}

bool Config::has_late_monitor() const {
  return late_values && std::ranges::count(late_values->names, "monitor") > 0;
}

bool Config::has_users_kernel() const {
  return std::ranges::any_of(operations, [](const OperationConfig& step) { return !step.file.empty(); });
}

Dtype Config::dtype_after(Dtype sent) const {
  return photon_counting ? Dtype::uint32 : operations.empty() ? sent : Dtype::float32;
}

}  // namespace scatterd
