#include "scatterd/config.hpp"

#include <algorithm>

namespace scatterd {

std::vector<std::string> Config::value_names() const {
  std::vector<std::string> names = values;
  for (const ScalarConfig& scalar : scalars) names.push_back(scalar.name);
  for (const IntegrationConfig& integration : integrations) {
    for (const WindowConfig& window : integration.windows) names.push_back(window.name);
  }
  if (xpcs) names.emplace_back("fill_factor");
  return names;
}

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
