#include "daemon/service/check.hpp"

#include "daemon/base/log.hpp"
#include "daemon/base/passing_fault.hpp"
#include "daemon/calibration/bins.hpp"
#include "daemon/calibration/corrections.hpp"
#include "daemon/config/keys.hpp"
#include "daemon/pipeline/series_planner.hpp"
#include "daemon/series/joining/pattern_revision.hpp"
#include "daemon/stages/analysis.hpp"

namespace scatterd {

namespace {

void check_detector(const Config& given, double device_share) {
  validate(given);
  const Config config = with_files_loaded(given);
  CalibrationFiles files(config);
  read_server_keys(config.access);
  read_token(config.access);
  const bool needs_start_message = !config.geometry && config.needs_geometry();
  try {
    const Device device(config.device);
    Profile unused;
    SeriesPlanner planner(std::make_shared<Planner>(config, std::vector{&device}, unused, nullptr,
                                                    PatternArrays(), device_share));
    if (!needs_start_message) planner.prepare();
    return;
  } catch (const PassingFault&) {
    if (config.has_users_kernel() || !config.stages.empty()) throw;
    log_info("this machine lacks the config's device, so it is not checked whether the work fits its memory");
  }
  if (needs_start_message) return;
  const Calibration calibration = files.for_series(nullptr);
  const std::optional<Shape> shape = calibration.shape();
  if (!shape) return;
  const std::vector<std::uint8_t> mask = combined_mask(calibration, *shape);
  std::vector<PatternAxes> patterns;
  for (const IntegrationConfig& integration : config.integrations) {
    const auto matrix = matrix_for(integration, calibration, *shape, mask, config.limits.matrix_entries);
    patterns.push_back({integration, matrix.radial, matrix.azimuthal});
  }
  check_analysis(config, patterns, calibration.geometry ? calibration.geometry->wavelength : std::nullopt);
  if (config.xpcs) regions_for(*config.xpcs, calibration, *shape, mask);
}

}  // namespace

void check_files(const Config& given) {
  const Config config = with_joined_ranges(given);
  for (const Config& detector : detectors_of(config))
    on_behalf_of(detector.detector, [&] { check_detector(detector, share_of_memory(config, detector)); });
  for (std::size_t i = 0; i < config.joined.size(); ++i)
    on_behalf_of(config.joined[i].integration.name,
                 [&] { const PatternRevision checked(config, i, nullptr, 0); });
}

}  // namespace scatterd
