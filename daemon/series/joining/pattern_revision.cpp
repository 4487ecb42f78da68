#include "daemon/series/joining/pattern_revision.hpp"

#include <cmath>

#include "daemon/calibration/bins.hpp"
#include "daemon/calibration/corrections.hpp"
#include "daemon/stages/analysis.hpp"
#include "daemon/stages/integrate/integrate_stage.hpp"

namespace scatterd {
namespace {

std::array<double, 2> range_of_centres(const Config& detector, Binning binning) {
  const Calibration calibration = CalibrationFiles(detector).from_files();
  const std::optional<Shape> shape = calibration.shape();
  if (!shape)
    throw InputError("it needs radial_range, since nothing gives the shape of {}", detector.detector);
  binning.split = Split::no;
  // Logarithmic bins would be wasted on the pixels behind the beam stop.
  const std::vector<std::uint8_t> mask = binning.spacing == Spacing::log
                                             ? combined_mask(calibration, *shape)
                                             : std::vector<std::uint8_t>(shape->pixels());
  return with_axes_of(calibration.geometry.value(), *shape, mask, binning).radial_range.value();
}

std::shared_ptr<const Config> loaded(const Config& config) {
  validate(config);
  return std::make_shared<const Config>(with_files_loaded(config));
}

}  // namespace

Config with_joined_ranges(Config config) {
  for (std::size_t i = 0; i < config.joined.size(); ++i) {
    const JoinedConfig& joined = config.joined[i];
    if (joined.integration.binning.radial_range) continue;
    std::array<double, 2> all{HUGE_VAL, -HUGE_VAL};
    for (const Config& detector : config.detectors) {
      if (std::ranges::count(joined.detectors, detector.detector) == 0) continue;
      const auto [low, high] = on_behalf_of(
          detector.detector, [&] { return range_of_centres(detector, joined.integration.binning); });
      all = {std::min(all[0], low), std::max(all[1], high)};
    }
    set_joined_range(config, i, all);
  }
  return config;
}

PatternRevision::PatternRevision(const Config& whole, std::size_t index, const Device* device,
                                 std::uint32_t its_number)
    : settings(joined_settings(whole, index)),
      config(loaded(settings.config)),
      number(its_number),
      device_(device) {
  IntegrationConfig unsplit = integration();
  if (curve_values_of(*config, unsplit).empty() && !unsplit.background) return;
  unsplit.binning.split = Split::no;  // That is quickest, and gives the same axes.
  for (const std::size_t member : settings.detectors) {
    const Config& detector = whole.detectors[member];
    if (!detector.geometry) continue;
    const Calibration calibration = CalibrationFiles(detector).from_files();
    const std::optional<Shape> shape = calibration.shape();
    if (!shape) continue;
    const Matrix matrix = matrix_for(unsplit, calibration, *shape, combined_mask(calibration, *shape),
                                     detector.limits.matrix_entries);
    const PatternAxes axes{calibration.angles.applied_to(integration()), matrix.radial, matrix.azimuthal};
    const std::optional<double> wavelength = calibration.geometry.value().wavelength;
    if (device == nullptr) {
      check_analysis(*config, {axes}, wavelength);
    } else {
      describe(axes, wavelength);
    }
    return;
  }
}

bool PatternRevision::is_same_as(const PatternRevision& other) const {
  return *config == *other.config && settings.timeout_s == other.settings.timeout_s &&
         settings.pairs_by_name == other.settings.pairs_by_name;
}

ReductionInfo PatternRevision::describe(PatternAxes axes, std::optional<double> wavelength) {
  const std::optional<Grazing> grazing = axes.config.binning.grazing;
  if (latest_ && latest_->wavelength == wavelength && latest_->patterns[0].radial == axes.radial &&
      latest_->patterns[0].azimuthal == axes.azimuthal &&
      latest_->patterns[0].config.binning.grazing == grazing)
    return *latest_;
  axes.config = integration();
  axes.config.binning.grazing = grazing;
  const auto rows = static_cast<std::uint32_t>(axes.bins() / axes.radial.size());
  ReductionInfo description{.shape = {rows, axes.config.binning.bins},
                            .patterns = {axes},
                            .wavelength = wavelength,
                            .revision = number,
                            .config = config->json};
  description.analysis = make_analysis(*config, description.patterns, wavelength, *device_, true);
  std::vector<ColumnGroup>& groups = description.columns[Dtype::float32];
  groups.push_back(pattern_columns(axes));
  if (description.analysis) std::ranges::move(description.analysis->columns(), std::back_inserter(groups));
  if (const Route route(*config); !route.values.empty())
    groups.push_back({.name = std::string(values_group), .columns = route.values, .topic = Topic::values});
  return latest_.emplace(std::move(description));
}

}  // namespace scatterd
