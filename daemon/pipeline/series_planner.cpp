#include "daemon/pipeline/series_planner.hpp"

#include "scatterd/errors.hpp"

namespace scatterd {

SeriesPlanner::SeriesPlanner(std::shared_ptr<Revision> revision, std::shared_ptr<const DetectorInfo> detector)
    : revision_(std::move(revision)), detector_(std::move(detector)) {
  recipe_->detector = detector_;
}

std::optional<Shape> SeriesPlanner::plan_all(Recipe& recipe, std::optional<Shape> shape) const {
  const std::optional<Shape> of_setup = revision_->planners.front().shape_for(recipe);
  if (!shape) shape = detector_ && detector_->shape ? detector_->shape : of_setup;
  if (!shape) return std::nullopt;
  for (Planner& planner : revision_->planners) planner.job_for(recipe, {*shape});
  return shape;
}

std::optional<Shape> SeriesPlanner::prepare() {
  const std::lock_guard lock(mutex_);
  return plan_all(*recipe_, std::nullopt);
}

BatchSpec SeriesPlanner::job_for(std::size_t device, const FrameFormat& format) {
  const std::lock_guard lock(mutex_);
  BatchSpec job = revision_->planners[device].job_for(*recipe_, format);
  if (!first_) first_ = std::make_shared<First>(First{recipe_->calibration.value(), format.shape});
  return job;
}

// If the first frame comes while the plans are made, they are made again, on its axes.
void SeriesPlanner::follow(Revision& next) {
  if (config()->xpcs) throw InputError("its g2 needs the same pixels in every frame");
  const Calibration fresh = next.source->for_series(detector_.get());
  std::unique_lock lock(mutex_);
  while (true) {
    const std::shared_ptr<const First> first = first_;
    lock.unlock();
    auto recipe = std::make_unique<Recipe>();
    recipe->calibration =
        revised(first ? first->calibration : revision_->source->from_files(), fresh, *config(), !!first);
    plan_all(*recipe, first ? std::optional(first->shape) : std::nullopt);
    lock.lock();
    if (first != first_) continue;
    recipe_.swap(recipe);
    return;
  }
}

}  // namespace scatterd
