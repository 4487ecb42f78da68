#pragma once

#include <atomic>

#include "daemon/pipeline/format_vote.hpp"
#include "daemon/pipeline/planner.hpp"

namespace scatterd {

/// Keeps the calibration and the plans of one series. The series has the stages of the revision under which
/// it opened, and the geometry and corrections of the latest revision. Any thread may use it.
class SeriesPlanner {
 public:
  /// `detector` is what the series' start message says, or null.
  explicit SeriesPlanner(std::shared_ptr<Planner> planner,
                         std::shared_ptr<const DetectorInfo> detector = nullptr, SampleAngles angles = {});

  const std::shared_ptr<const Config>& config() const { return planner_->config(); }

  /// Makes the plans now, so that no frame waits for them, and gives the frames' shape. It can do neither if
  /// only a frame will tell the shape. Throws InputError.
  std::optional<Shape> prepare();

  /// `device` is the device's index. The route is chosen by `encoded_bytes`, if that is given. Throws
  /// InputError if such a frame cannot be reduced.
  BatchSpec spec_for(std::size_t device, const FrameFormat& format, std::size_t encoded_bytes = 0);

  /// Makes plans with the geometry and corrections of `next` while frames go on with the old ones, and then
  /// switches. Once there has been a frame, its axes stay. Throws InputError, having changed nothing.
  void follow(Planner& next);

  /// Lets the next frame fix the shape and the axes that a reload must keep.
  void forget_first_frame();

  /// Is set once a frame of the series has had a monitor. From then on every frame needs one.
  std::atomic<bool> has_monitor = false;
  FormatVote formats;

 private:
  using Plans = std::vector<std::shared_ptr<const Plan>>;
  struct FirstFrame {
    Calibration calibration;
    Shape shape;
  };

  const Calibration& calibration();
  std::optional<Shape> expected_shape(const Calibration& calibration) const;
  Plans plans_for(const Calibration& calibration, std::optional<Shape> shape) const;

  const std::shared_ptr<Planner> planner_;
  const std::shared_ptr<const DetectorInfo> detector_;
  const SampleAngles angles_;
  std::mutex mutex_;                        ///< Guards what follows.
  std::optional<Calibration> calibration_;  ///< Is read at its first use.
  std::string error_;                       ///< Why there can be no calibration.
  Plans plans_;                             ///< For each device, the plan for its latest frame, or null.
  std::shared_ptr<const FirstFrame> first_;
};

}  // namespace scatterd
