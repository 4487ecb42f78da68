#pragma once

#include <deque>
#include <mutex>

#include "daemon/calibration/calibration.hpp"
#include "daemon/pipeline/batch_limits.hpp"
#include "daemon/pipeline/plan.hpp"

namespace scatterd {

class Planner;

/// What frames are reduced with. Planners fill it in at first use, and then it holds.
struct Recipe {
  std::shared_ptr<const DetectorInfo> detector;  ///< From the series' start message.

  std::mutex mutex;
  std::optional<Calibration> calibration;
  std::map<const Planner*, std::shared_ptr<const Plan>> plans;  ///< For the shape of the latest frame.
  std::string error;                                            ///< Why it has no calibration.
};

/// Makes plans for one config and device, and keeps the latest ones. Any thread may use it.
class Planner {
 public:
  /// Reads the config's files, unless a `source` has; throws InputError.
  Planner(const Config& config, const Device& device, const BatchLimits& budget, Profile& profile,
          std::shared_ptr<CalibrationFiles> source = nullptr);

  /// Lets its plans share their unchanged parts with those of the same device's former planner.
  void inherit(const Planner& before);

  /// The shape that a series' frames must have, if its calibration fixes one. Throws InputError if it has no
  /// calibration.
  std::optional<Shape> shape_for(Recipe& recipe);

  /// Throws InputError if such a frame cannot be reduced, also if the plan would not fit the device.
  BatchSpec job_for(Recipe& recipe, const FrameFormat& format);

 private:
  struct Known {
    std::optional<std::uint64_t> key;  ///< None for an inherited plan.
    std::shared_ptr<const Plan> plan;
    std::string error;  ///< Instead of a plan.
  };

  const Calibration& setup_of(Recipe& recipe);
  std::shared_ptr<const Plan> plan_for(const Calibration& calibration, Shape shape);
  std::shared_ptr<const Plan> build(const Calibration& calibration, Shape shape);
  void add_operations(Plan& plan, const Calibration& calibration, Shape shape);
  std::vector<float> add_corrections(Plan& plan, const Calibration& calibration, Shape shape);
  void add_integrations(Plan& plan, ReductionInfo& description, const Calibration& calibration,
                        const std::vector<std::uint8_t>& mask, const std::vector<float>& normalization);

  /// A known plan that has the same part as `plan`, or null.
  const Plan* sharing(const Plan& plan, std::uint64_t Plan::Keys::*part) const;

  template <class T>
  Buffer upload(std::string_view stage, const std::vector<T>& content);

  const Config& config_;
  const Device& device_;
  const BatchLimits& budget_;
  Profile& profile_;
  const std::shared_ptr<CalibrationFiles> source_;
  std::shared_ptr<const Operations> operations_;
  mutable std::mutex mutex_;  ///< Guards what follows; taken after a recipe's.
  std::deque<Known> known_;   ///< Latest first.
};

}  // namespace scatterd
