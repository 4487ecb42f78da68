#include "daemon/engine/course.hpp"

#include "proto/error.hpp"

namespace scatterd {

Course::Course(std::shared_ptr<Revision> revision, std::shared_ptr<const DetectorInfo> detector)
    : revision_(std::move(revision)), detector_(std::move(detector)) {
  recipe_->detector = detector_;
}

std::optional<Shape> Course::plan_all(Recipe& recipe, std::optional<Shape> shape) const {
  const std::optional<Shape> of_setup = revision_->planners.front().shape_for(recipe);
  if (!shape) shape = detector_ && detector_->shape ? detector_->shape : of_setup;
  if (!shape) return std::nullopt;
  for (Planner& planner : revision_->planners) planner.job_for(recipe, {*shape});
  return shape;
}

std::optional<Shape> Course::prepare() {
  const std::lock_guard lock(mutex_);
  return plan_all(*recipe_, std::nullopt);
}

Job Course::job_for(std::size_t device, const FrameFormat& format) {
  const std::lock_guard lock(mutex_);
  Job job = revision_->planners[device].job_for(*recipe_, format);
  if (!first_) first_ = std::make_shared<First>(First{recipe_->setup.value(), format.shape});
  return job;
}

// If the first frame comes while the plans are made, they are made again, on its axes.
void Course::follow(Revision& next) {
  if (config()->xpcs) throw InputError("its g2 needs the same pixels in every frame");
  const Setup fresh = next.source->for_series(detector_.get());
  std::unique_lock lock(mutex_);
  while (true) {
    const std::shared_ptr<const First> first = first_;
    lock.unlock();
    auto recipe = std::make_unique<Recipe>();
    recipe->setup =
        revised(first ? first->setup : revision_->source->from_files(), fresh, *config(), !!first);
    plan_all(*recipe, first ? std::optional(first->shape) : std::nullopt);
    lock.lock();
    if (first != first_) continue;
    recipe_.swap(recipe);
    return;
  }
}

}  // namespace scatterd
