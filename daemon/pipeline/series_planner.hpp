#pragma once

#include <atomic>

#include "daemon/pipeline/revision.hpp"

namespace scatterd {

/// How one series is reduced: with the outputs of the revision under which it opened, and the geometry and
/// corrections of the latest. Any thread may use it.
class SeriesPlanner {
 public:
  SeriesPlanner(std::shared_ptr<Revision> revision, std::shared_ptr<const DetectorInfo> detector);

  const std::shared_ptr<const Config>& config() const { return revision_->config; }
  const std::shared_ptr<const DetectorInfo>& detector() const { return detector_; }

  /// Makes the plans now, so that no frame waits for them. Gives the frames' shape, without which it cannot.
  /// Throws InputError.
  std::optional<Shape> prepare();

  /// For a device, by its index. Throws InputError if such a frame cannot be reduced.
  BatchSpec job_for(std::size_t device, const FrameFormat& format);

  /// Makes plans with the geometry and corrections of `next` while frames go on with the old ones, and then
  /// switches. Once there has been a frame, its axes stay. Throws InputError, having changed nothing.
  void follow(Revision& next);

  std::atomic<bool> has_monitor = false;  ///< One of its frames had one.

 private:
  /// What the first frame was reduced with.
  struct First {
    Calibration calibration;
    Shape shape;
  };

  std::optional<Shape> plan_all(Recipe& recipe, std::optional<Shape> shape) const;

  const std::shared_ptr<Revision> revision_;
  const std::shared_ptr<const DetectorInfo> detector_;
  std::mutex mutex_;  ///< Guards what follows; taken before a recipe's.
  std::unique_ptr<Recipe> recipe_ = std::make_unique<Recipe>();
  std::shared_ptr<const First> first_;
};

}  // namespace scatterd
