#include "daemon/pipeline/planner.hpp"

#include <algorithm>

#include "daemon/base/hash.hpp"
#include "daemon/compact/compactor.hpp"
#include "daemon/correct/corrections.hpp"
#include "daemon/integrate/cached.hpp"
#include "daemon/pipeline/fit.hpp"
#include "proto/error.hpp"

namespace scatterd {
namespace {

constexpr std::size_t plans_kept = 4;

Description describe(const Setup& setup, Shape shape) {
  Description description{.shape = shape};
  if (setup.geometry) {
    description.wavelength = setup.geometry->wavelength;
    description.poni_text = setup.geometry->poni_text;
  }
  for (const auto& [role, image] : setup.images)
    description.checksums[role] = fmt::format("xxh3:{:016x}", image->checksum);
  return description;
}

}  // namespace

Planner::Planner(const Config& config, const Device& device, const Budget& budget, Profile& profile)
    : config_(config), device_(device), budget_(budget), profile_(profile), source_(config) {}

const Setup& Planner::setup_of(Recipe& recipe) {
  if (!recipe.setup && recipe.error.empty()) {
    try {
      const std::lock_guard lock(mutex_);
      recipe.setup = source_.for_series(recipe.detector ? &*recipe.detector : nullptr);
    } catch (const InputError& error) {
      recipe.error = error.what();
    }
    recipe.detector.reset();
  }
  if (!recipe.setup) throw InputError("{}", recipe.error);
  return *recipe.setup;
}

std::optional<Shape> Planner::shape_for(Recipe& recipe) {
  const std::lock_guard lock(recipe.mutex);
  return setup_of(recipe).shape();
}

Job Planner::job_for(Recipe& recipe, const FrameFormat& format) {
  const std::lock_guard lock(recipe.mutex);
  const Setup& setup = setup_of(recipe);
  if (!recipe.plan || recipe.plan->description->shape != format.shape)
    recipe.plan = plan_for(setup, format.shape);
  return {recipe.plan, setup.validity, format};
}

std::shared_ptr<const Plan> Planner::plan_for(const Setup& setup, Shape shape) {
  if (shape.pixels() > config_.limits.pixels) {
    throw InputError("a frame of {} is past limits.pixels ({})", to_string(shape), config_.limits.pixels);
  }
  setup.check_shape(shape, "the frame");
  const std::uint64_t key = Hash().add(setup.checksum()).add(shape.rows).add(shape.columns).value();
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(known_, key, &Known::key); found != known_.end()) {
    std::rotate(known_.begin(), found, found + 1);
  } else {
    Known made{key};
    try {
      made.plan = build(setup, shape);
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

std::shared_ptr<const Plan> Planner::build(const Setup& setup, Shape shape) {
  auto plan = std::make_shared<Plan>();
  Description description = describe(setup, shape);
  const std::vector<std::uint8_t> mask = combined_mask(setup, shape);
  plan->keys.mask = Hash().add(shape.rows).add(mask).value();
  plan->events = config_.events;
  if (plan->events) {
    const Plan* other = sharing(*plan, &Plan::Keys::mask);
    plan->usable = other != nullptr ? other->usable : upload("upload_mask", usable_bits(mask));
  }
  if (!config_.integrations.empty()) add_integrations(*plan, description, setup, mask);
  plan->description = std::make_shared<Description>(std::move(description));
  check_fit(*plan, budget_, device_.info(), device_.tuning());
  return plan;
}

void Planner::add_integrations(Plan& plan, Description& description, const Setup& setup,
                               const std::vector<std::uint8_t>& mask) {
  if (const CorrectionImage* dark = setup.image("dark")) {
    plan.keys.dark = dark->checksum;
    const Plan* other = sharing(plan, &Plan::Keys::dark);
    plan.corrections.dark =
        other != nullptr ? other->corrections.dark : upload("upload_dark", dark->image.values);
  }

  const std::vector<float> normalization = normalization_of(setup, description.shape);
  plan.keys.normalization = Hash().add(normalization).value();
  const Plan* other = sharing(plan, &Plan::Keys::normalization);
  plan.corrections.normalization =
      other != nullptr ? other->corrections.normalization : upload("upload_normalization", normalization);

  const Geometry& geometry = setup.geometry.value();
  plan.keys.matrices = Hash().add(geometry.checksum).add(plan.keys.mask).add(plan.keys.normalization).value();
  if ((other = sharing(plan, &Plan::Keys::matrices)) != nullptr) {
    plan.integrations = other->integrations;
    description.patterns = other->description->patterns;
    return;
  }
  for (const IntegrationConfig& integration : config_.integrations) {
    const Clock::time_point start = Clock::now();
    const DeviceMatrix matrix = cached_matrix(
        {geometry, description.shape, mask, normalization, plan.keys.matrices}, integration.binning,
        layout_for(integration, device_.info()), device_.tuning(), config_.limits.matrix_entries);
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
