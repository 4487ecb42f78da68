#include "daemon/pipeline/series_planner.hpp"

#include "scatterd/errors.hpp"

namespace scatterd {

SeriesPlanner::SeriesPlanner(std::shared_ptr<Planner> planner, std::shared_ptr<const DetectorInfo> detector,
                             SampleAngles angles)
    : planner_(std::move(planner)),
      detector_(std::move(detector)),
      angles_(angles),
      plans_(planner_->device_count()) {}

const Calibration& SeriesPlanner::calibration() {
  if (!calibration_ && error_.empty()) {
    try {
      calibration_ = planner_->files().for_series(detector_.get(), angles_);
    } catch (const InputError& error) {
      error_ = error.what();
    }
  }
  if (!calibration_) throw InputError("{}", error_);
  return *calibration_;
}

std::optional<Shape> SeriesPlanner::expected_shape(const Calibration& calibration) const {
  return detector_ && detector_->shape ? detector_->shape : calibration.shape();
}

SeriesPlanner::Plans SeriesPlanner::plans_for(const Calibration& calibration,
                                              std::optional<Shape> shape) const {
  Plans plans(planner_->device_count());
  for (std::size_t i = 0; shape && i < plans.size(); ++i) plans[i] = planner_->plan(i, calibration, *shape);
  return plans;
}

std::optional<Shape> SeriesPlanner::prepare() {
  const std::lock_guard lock(mutex_);
  const std::optional<Shape> shape = expected_shape(calibration());
  plans_ = plans_for(calibration(), shape);
  return shape;
}

BatchSpec SeriesPlanner::spec_for(std::size_t device, const FrameFormat& format, std::size_t encoded_bytes) {
  const std::lock_guard lock(mutex_);
  const Calibration& current = calibration();
  std::shared_ptr<const Plan>& plan = plans_[device];
  if (!plan || plan->description->shape != format.shape) plan = planner_->plan(device, current, format.shape);
  if (!first_) first_ = std::make_shared<FirstFrame>(FirstFrame{current, format.shape});
  BatchSpec spec{plan, current.validity, format, plan->batch_frames.at(format.dtype).dense};
  // Zstandard is decoded into bit planes, which take as much memory again as the pixels.
  if (codec_of(format.encoding).device_decoder == DeviceDecoder::bitshuffle_zstd)
    spec.most_frames = divide_up(spec.most_frames, 2);
  spec.takes_shortcut =
      encoded_bytes > 0 && plan->shortcut && plan->shortcut->takes(format, encoded_bytes, current.validity);
  if (spec.takes_shortcut)
    spec.most_frames = plan->shortcut->most_frames(plan->batch_frames.at(format.dtype).shortcut);
  return spec;
}

void SeriesPlanner::forget_first_frame() {
  const std::lock_guard lock(mutex_);
  first_.reset();
}

// If the first frame comes while the plans are made, they are made again, on its axes.
void SeriesPlanner::follow(Planner& next) {
  if (config()->xpcs) throw InputError("its g2 needs the same pixels in every frame");
  const Calibration fresh = next.files().for_series(detector_.get(), angles_);
  std::unique_lock lock(mutex_);
  while (true) {
    const std::shared_ptr<const FirstFrame> first = first_;
    lock.unlock();
    Calibration changed =
        revised(first ? first->calibration : planner_->files().from_files(), fresh, *config(), !!first);
    Plans plans = plans_for(changed, first ? first->shape : expected_shape(changed));
    lock.lock();
    if (first != first_) continue;
    calibration_ = std::move(changed);
    plans_.swap(plans);
    return;
  }
}

}  // namespace scatterd
