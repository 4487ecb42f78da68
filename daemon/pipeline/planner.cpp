#include "daemon/pipeline/planner.hpp"

#include <algorithm>

#include "daemon/base/hash.hpp"
#include "daemon/calibration/bins.hpp"
#include "daemon/calibration/corrections.hpp"
#include "daemon/config/changes.hpp"
#include "daemon/pipeline/memory_check.hpp"
#include "daemon/stages/decode/encoded.hpp"
#include "daemon/stages/events/event_finder.hpp"
#include "daemon/stages/integrate/matrix_cache.hpp"
#include "daemon/stages/xpcs/multi_tau.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t plans_kept = 4;

ReductionInfo describe(const Calibration& calibration, Shape shape) {
  ReductionInfo description{.shape = shape, .revision = calibration.revision, .config = calibration.config};
  if (calibration.geometry) {
    description.wavelength = calibration.geometry->wavelength;
    description.beam_centre = beam_centre(*calibration.geometry);
    description.poni_text = calibration.geometry->poni_text;
  }
  const auto record = [&](const std::string& role, std::uint64_t checksum) {
    description.checksums[role] = fmt::format("xxh3:{:016x}", checksum);
  };
  for (const auto& [role, image] : calibration.images) record(role, image->checksum);
  for (const auto& [name, matrix] : calibration.matrices) record("matrix:" + name, matrix->checksum);
  return description;
}

}  // namespace

Planner::Planner(const Config& config, const Device& device, const BatchLimits& budget, Profile& profile,
                 std::shared_ptr<CalibrationFiles> source)
    : config_(config),
      device_(device),
      budget_(budget),
      profile_(profile),
      source_(source ? std::move(source) : std::make_shared<CalibrationFiles>(config)) {
  if (!config.operations.empty() || !config.scalars.empty() || config.photon_counting) {
    operations_ = std::make_shared<Operations>(config, device);
  }
}

void Planner::inherit(const Planner& before) {
  const std::scoped_lock lock(mutex_, before.mutex_);
  const auto latest = std::ranges::find_if(before.known_, [](const Known& known) { return !!known.plan; });
  if (latest != before.known_.end()) known_.push_back({std::nullopt, latest->plan});
}

const Calibration& Planner::setup_of(Recipe& recipe) {
  if (!recipe.calibration && recipe.error.empty()) {
    try {
      recipe.calibration = source_->for_series(recipe.detector.get());
    } catch (const InputError& error) {
      recipe.error = error.what();
    }
  }
  if (!recipe.calibration) throw InputError("{}", recipe.error);
  return *recipe.calibration;
}

std::optional<Shape> Planner::shape_for(Recipe& recipe) {
  const std::lock_guard lock(recipe.mutex);
  return setup_of(recipe).shape();
}

BatchSpec Planner::job_for(Recipe& recipe, const FrameFormat& format) {
  const std::lock_guard lock(recipe.mutex);
  const Calibration& calibration = setup_of(recipe);
  std::shared_ptr<const Plan>& plan = recipe.plans[this];
  if (!plan || plan->description->shape != format.shape) plan = plan_for(calibration, format.shape);
  return {plan, calibration.validity, format, budget_.frames_in_batch(format)};
}

std::shared_ptr<const Plan> Planner::plan_for(const Calibration& calibration, Shape shape) {
  if (shape.pixels() > config_.limits.pixels) {
    throw InputError("a frame of {} is past limits.pixels ({})", to_string(shape), config_.limits.pixels);
  }
  calibration.check_shape(shape, "the frame");
  const std::optional key =
      Hash().add(calibration.checksum()).add(calibration.revision).add(shape.rows).add(shape.columns).value();
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(known_, key, &Known::key); found != known_.end()) {
    std::rotate(known_.begin(), found, found + 1);
  } else {
    Known made{key};
    try {
      made.plan = build(calibration, shape);
    } catch (const InputError& error) {
      made.error = error.what();
    }
    known_.push_front(std::move(made));
    if (known_.size() > plans_kept) known_.pop_back();
  }
  if (!known_.front().plan) throw InputError("{}", known_.front().error);
  return known_.front().plan;
}

const Plan* Planner::sharing(const Plan& plan, std::uint64_t Plan::Keys::*part) const {
  const auto found = std::ranges::find_if(
      known_, [&](const Known& known) { return known.plan && known.plan->keys.*part == plan.keys.*part; });
  return found == known_.end() ? nullptr : found->plan.get();
}

template <class T>
Buffer Planner::upload(std::string_view stage, const std::vector<T>& content) {
  const Clock::time_point start = Clock::now();
  Buffer buffer(device_, content);
  profile_.record_since(stage, start);
  return buffer;
}

std::shared_ptr<const Plan> Planner::build(const Calibration& calibration, Shape shape) {
  auto plan = std::make_shared<Plan>();
  plan->device = &device_;
  ReductionInfo description = describe(calibration, shape);
  const std::vector<std::uint8_t> mask = combined_mask(calibration, shape);
  plan->keys.mask = Hash().add(shape.rows).add(mask).value();
  plan->events = config_.events;
  const Plan* other = sharing(*plan, &Plan::Keys::mask);
  plan->usable = other != nullptr ? other->usable : upload("upload_mask", usable_bits(mask));
  for (std::uint32_t pixel = 0; pixel < mask.size(); ++pixel) {
    if (mask[pixel] != 0) description.masked_pixels.push_back(pixel);
  }
  add_operations(*plan, calibration, shape);
  if (!config_.integrations.empty() || config_.images)
    add_integrations(*plan, description, calibration, mask, add_corrections(*plan, calibration, shape));
  if (config_.xpcs) {
    description.regions = regions_for(*config_.xpcs, calibration, shape, mask);
    check_fit(*config_.xpcs, description.regions, config_.limits, device_.info());
  }
  plan->lends_frames = config_.images || config_.xpcs;
  plan->description = std::make_shared<ReductionInfo>(std::move(description));
  check_fit(*plan, budget_, device_.info(), device_.tuning());
  return plan;
}

void Planner::add_operations(Plan& plan, const Calibration& calibration, Shape shape) {
  plan.has_fill_factor = config_.xpcs.has_value();
  plan.given_values = to_u32(config_.values.size());
  plan.computed_values =
      to_u32(config_.value_names().size() - plan.given_values - (plan.has_fill_factor ? 1 : 0));
  plan.operations = operations_;
  if (!operations_ || operations_->image_roles.empty()) return;
  std::vector<float> images;
  for (const std::string& role : operations_->image_roles) {
    const std::vector<float>& values = calibration.images.at(role)->image.values;
    images.insert(images.end(), values.begin(), values.end());
    images.resize(images.size() - shape.pixels() + floats_apart(shape));
  }
  plan.operands = upload("upload_operands", images);
}

/// Returns the normalization.
std::vector<float> Planner::add_corrections(Plan& plan, const Calibration& calibration, Shape shape) {
  if (const CorrectionImage* variance = calibration.image("variance"))
    plan.corrections.variance = upload("upload_variance", variance->image.values);
  if (const CorrectionImage* dark = calibration.image("dark")) {
    plan.keys.dark = dark->checksum;
    const Plan* other = sharing(plan, &Plan::Keys::dark);
    plan.corrections.dark =
        other != nullptr ? other->corrections.dark : upload("upload_dark", dark->image.values);
  }

  std::vector<float> normalization = normalization_of(calibration, shape);
  plan.keys.normalization = Hash().add(normalization).value();
  const Plan* other = sharing(plan, &Plan::Keys::normalization);
  plan.corrections.normalization =
      other != nullptr ? other->corrections.normalization : upload("upload_normalization", normalization);
  return normalization;
}

void Planner::add_integrations(Plan& plan, ReductionInfo& description, const Calibration& calibration,
                               const std::vector<std::uint8_t>& mask,
                               const std::vector<float>& normalization) {
  Hash hash;
  hash.add(calibration.geometry ? calibration.geometry->checksum : 0)
      .add(plan.keys.mask)
      .add(plan.keys.normalization);
  if (std::ranges::any_of(config_.integrations, needs_statistics)) hash.add(plan.keys.dark);
  plan.keys.matrices = hash.value();
  for (const IntegrationConfig& integration : config_.integrations) {
    if (const CorrectionImage* labels = calibration.image("regions:" + integration.name))
      hash.add(labels->checksum);
  }
  for (const auto& [name, matrix] : calibration.matrices) hash.add(matrix->checksum);
  hash.add(section_of(config_.json, "integrations")).add(calibration.axes ? calibration.axes->checksum() : 0);
  plan.keys.integrations = hash.value();
  if (const Plan* other = sharing(plan, &Plan::Keys::integrations)) {
    plan.integrations = other->integrations;
    description.patterns = other->description->patterns;
    return;
  }
  const std::vector<float> no_dark;
  const CorrectionImage* dark = calibration.image("dark");
  const PixelFactors factors{description.shape, normalization,
                             dark != nullptr ? dark->image.values : no_dark};
  const std::size_t most = config_.limits.matrix_entries;
  for (const IntegrationConfig& integration : config_.integrations) {
    const Clock::time_point start = Clock::now();
    const MatrixLayout layout = layout_for(integration, device_.info());
    const DeviceMatrix matrix =
        integration.needs_geometry()
            ? cached_matrix({calibration.geometry.value(), mask, factors, plan.keys.matrices},
                            binning_for(integration, calibration, factors.shape), layout, device_.tuning(),
                            most)
            : lay_out(matrix_for(integration, calibration, factors.shape, mask, most), layout, factors,
                      device_.tuning());
    plan.integrations.emplace_back(device_, matrix, integration);
    std::visit(
        [&](const auto& laid) {
          description.patterns.push_back({integration, laid.radial, laid.azimuthal});
        },
        matrix);
    profile_.record_since("prepare_matrix", start);
  }
}

}  // namespace scatterd
