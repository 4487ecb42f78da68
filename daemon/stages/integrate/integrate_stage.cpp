#include "daemon/stages/integrate/integrate_stage.hpp"

#include <algorithm>

#include "daemon/base/hash.hpp"
#include "daemon/calibration/bins.hpp"
#include "daemon/config/changes.hpp"
#include "daemon/config/second_axis.hpp"
#include "daemon/stages/integrate/matrix_cache.hpp"
#include "daemon/stages/integrate/pixel_factors.hpp"
#include "daemon/stages/route.hpp"

namespace scatterd {
namespace {

/// The integrations of a config on one device, and their axes.
struct Matrices {
  std::vector<Integration> integrations;
  std::vector<PatternAxes> axes;
};

/// `checksum` covers all that a matrix of the geometry depends on, beside its binning.
Matrices make_matrices(PlanInputs& inputs, std::uint64_t checksum) {
  const Calibration& calibration = inputs.calibration;
  const Tuning& tuning = inputs.device.tuning();
  const PixelFactors factors = pixel_factors(inputs);
  const std::size_t most = inputs.config.limits.matrix_entries;
  Matrices all;
  for (const IntegrationConfig& integration : inputs.config.integrations) {
    const Clock::time_point start = Clock::now();
    const MatrixLayout layout = layout_for(integration, inputs.device.info());
    const DeviceMatrix matrix =
        integration.needs_geometry()
            ? cached_matrix({calibration.geometry.value(), inputs.mask, factors, checksum},
                            binning_for(integration, calibration, inputs.shape), layout, tuning, most)
            : lay_out(matrix_for(integration, calibration, inputs.shape, inputs.mask, most), layout, factors,
                      tuning);
    all.integrations.emplace_back(inputs.device, matrix, integration);
    std::visit(
        [&](const auto& laid) {
          all.axes.push_back({calibration.angles.applied_to(integration), laid.radial, laid.azimuthal});
        },
        matrix);
    inputs.profile.record_since("prepare_matrix", start);
  }
  return all;
}

const Matrices& matrices_for(PlanInputs& inputs) {
  const Calibration& calibration = inputs.calibration;
  const std::vector<IntegrationConfig>& integrations = inputs.config.integrations;
  const auto checksum_of = [&](const std::string& role) {
    const CorrectionImage* image = calibration.image(role);
    return image != nullptr ? image->checksum : 0;
  };
  Hash hash;
  hash.add(calibration.geometry ? calibration.geometry->checksum : 0).add(inputs.mask_checksum);
  hash.add(inputs.prepare_corrections());
  if (std::ranges::any_of(integrations, needs_statistics)) hash.add(checksum_of("dark"));
  const std::uint64_t of_pixels = hash.value();
  for (const IntegrationConfig& integration : integrations)
    hash.add(checksum_of("regions:" + integration.name));
  for (const auto& [name, matrix] : calibration.matrices) hash.add(matrix->checksum);
  hash.add(section_of(inputs.config.json, "integrations"))
      .add(calibration.axes ? calibration.axes->checksum() : 0)
      .add(calibration.angles.checksum());
  return inputs.part(hash.value(), [&] { return make_matrices(inputs, of_pixels); });
}

/// Gives the arrays that leave the device. All those of a cake take longer to download than its frame does to
/// upload, so it has only those that something reads.
PatternArrays arrays_needed(const PlanInputs& inputs, const IntegrationConfig& integration, bool is_cake) {
  const Config& config = inputs.config;
  if (!is_cake || needs_statistics(integration) || integration.average || integration.background ||
      !integration.fits.empty() || !config.stages.empty())
    return all_pattern_arrays;
  PatternArrays needed = inputs.sink_arrays | arrays_named({"intensity"});
  if (config.late_values) needed |= arrays_named({"count"});
  const auto add = [&](const OutputConfig& output) {
    for (const std::size_t array : arrays_taken(integration, output)) needed.set(array);
  };
  if (config.write) add(integration.write);
  if (config.publish || config.push) add(integration.publish);
  return needed;
}

bool is_wanted(const Config& config) {
  return !config.integrations.empty();
}

std::unique_ptr<const Stage> make(PlanInputs& inputs, const std::shared_ptr<const void>& /*compiled*/) {
  const Matrices& matrices = matrices_for(inputs);
  inputs.description.patterns = matrices.axes;
  std::vector<Integration> integrations = matrices.integrations;
  for (std::size_t i = 0; i < integrations.size(); ++i)
    integrations[i].arrays &=
        arrays_needed(inputs, integrations[i].config, !matrices.axes[i].azimuthal.empty());
  return std::make_unique<IntegrateStage>(std::move(integrations), matrices.axes,
                                          inputs.config.events.value_or(EventsConfig()).peaks,
                                          inputs.device.tuning());
}

}  // namespace

constinit const StageType integrate_stage{
    .name = "integrate", .is_wanted = is_wanted, .needs = dense_frames, .gives = curves, .make = make};

ColumnGroup pattern_columns(const PatternAxes& axes, PatternArrays arrays) {
  const IntegrationConfig& config = axes.config;
  ColumnGroup group{.name = config.name,
                    .topic = Topic::pattern,
                    .path = config.name + "/data",
                    .write_every = config.write.every,
                    .publish_every = config.publish.every,
                    .count_column = (arrays & arrays_named({"count"})).any() ? "count" : ""};
  group.axes.push_back({"radial", axes.unit(), std::make_shared<std::vector<double>>(axes.radial)});
  if (!axes.azimuthal.empty()) {
    const Binning& binning = config.binning;
    group.axes.push_back({second_name(binning), binning.second_axis ? second_unit(binning) : "degrees",
                          std::make_shared<std::vector<double>>(axes.azimuthal)});
  }
  const std::vector<std::size_t> written = arrays_taken(config, config.write),
                                 published = arrays_taken(config, config.publish);
  for (std::size_t i = 0; i < arrays_of(config); ++i) {
    if (!arrays[i]) continue;
    const PatternArray& array = pattern_arrays.at(i);
    const bool has_numbers = !array.needs_errors || config.errors != ErrorModel::none;
    group.columns.push_back({.name = std::string(array.published),
                             .shape = axes.shape(),
                             .units = "arbitrary units",
                             .long_name = std::string(array.long_name),
                             .stored_name = std::string(array.stored),
                             .monitor_power = has_numbers ? array.monitor_power : 0,
                             .written = has_numbers && std::ranges::count(written, i) > 0,
                             .published = std::ranges::count(published, i) > 0});
  }
  return group;
}

IntegrateStage::IntegrateStage(std::vector<Integration> integrations, const std::vector<PatternAxes>& axes,
                               std::optional<PeaksConfig> peaks, const Tuning& tuning)
    : integrations_(std::move(integrations)), peaks_(std::move(peaks)), tuning_(tuning) {
  for (std::size_t i = 0; i < axes.size(); ++i)
    groups_.push_back(pattern_columns(axes[i], integrations_[i].arrays));
}

void IntegrateStage::enqueue(DeviceBatch& batch) const {
  auto& integrator = batch.workspace.get<Integrator>();
  const CorrectionBuffers& corrections = batch.pixels.corrections;
  for (const Integration& integration : integrations_) {
    const IntegrationConfig& config = integration.config;
    const ColumnPlace patterns = batch.place(config.name, "intensity");
    std::optional<double> peak_sigmas;
    if (peaks_ && peaks_->integration == config.name) {
      peak_sigmas = peaks_->sigmas;
      batch.peak_cuts.emplace(PeakCuts{corrections.dark, corrections.normalization, integration.bin_of_pixel,
                                       integrator.cuts(), integration.bins});
    }
    integrator.integrate(batch.frames.dense, batch.frames.validity, corrections, integration, patterns,
                         peak_sigmas);
  }
}

void IntegrateStage::reserve(Workspace& workspace, std::size_t frames) const {
  for (const Integration& integration : integrations_)
    workspace.get<Integrator>().reserve(integration, frames);
}

StageMemory IntegrateStage::memory(std::size_t frames) const {
  StageMemory memory;
  for (const Integration& integration : integrations_) {
    memory.shared += integration.matrix_bytes();
    memory.largest = std::max(memory.largest, integration.partial_bytes(tuning_, frames));
  }
  memory.working = 2 * memory.largest;
  return memory;
}

}  // namespace scatterd
