#include "daemon/service/check.hpp"

#include "daemon/access/keys.hpp"
#include "daemon/correct/bins.hpp"
#include "daemon/correct/corrections.hpp"
#include "daemon/integrate/windows.hpp"
#include "daemon/operate/operations.hpp"

namespace scatterd {

void check_files(const Config& config) {
  SetupSource source(config);
  read_server_keys(config.access);
  read_token(config.access);
  if (config.has_users_kernel()) {
    const Device device(config.device);
    const Operations compiled(config, device);
  }
  if (!config.geometry && config.needs_geometry()) return;
  const Setup setup = source.for_series(nullptr);
  const std::optional<Shape> shape = setup.shape();
  if (!shape) return;
  const std::vector<std::uint8_t> mask = combined_mask(setup, *shape);
  for (const IntegrationConfig& integration : config.integrations) {
    weigh_windows(integration.windows,
                  matrix_for(integration, setup, *shape, mask, config.limits.matrix_entries).radial);
  }
  if (config.xpcs) regions_for(*config.xpcs, setup, *shape, mask);
}

}  // namespace scatterd
