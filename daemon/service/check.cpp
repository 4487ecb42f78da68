#include "daemon/service/check.hpp"

#include "daemon/correct/corrections.hpp"
#include "daemon/geometry/matrix.hpp"

namespace scatterd {

void check_files(const Config& config) {
  SetupSource source(config);
  if (!config.geometry) return;
  const Setup setup = source.for_series(nullptr);
  const std::optional<Shape> shape = setup.shape();
  if (!shape) return;
  const std::vector<std::uint8_t> mask = combined_mask(setup, *shape);
  for (const IntegrationConfig& integration : config.integrations) {
    build_matrix(setup.geometry.value(), *shape, mask, integration.binning, config.limits.matrix_entries);
  }
}

}  // namespace scatterd
