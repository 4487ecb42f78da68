#pragma once

#include <deque>
#include <mutex>

#include "daemon/pipeline/batch.hpp"
#include "daemon/pipeline/batch_limits.hpp"

namespace scatterd {

/// Makes the plans of one revision of the config, for each device, and keeps the latest ones. Any thread may
/// use it.
class Planner {
 public:
  /// Reads the config's files and compiles its stages. With a planner `before` it, this is the next revision,
  /// and its plans take over what has not changed. Otherwise `sink_arrays` are what is read of a cake beside
  /// what the config writes and publishes, and `device_share` is the fraction of each device's memory that
  /// the plans may take. Throws InputError.
  Planner(Config config, const std::vector<const Device*>& devices, Profile& profile,
          const Planner* before = nullptr, PatternArrays sink_arrays = all_pattern_arrays,
          double device_share = 1);

  std::uint32_t revision() const { return files_.revision(); }
  const std::shared_ptr<const Config>& config() const { return config_; }
  CalibrationFiles& files() { return files_; }
  std::size_t device_count() const { return devices_.size(); }

  /// Says whether the config and the content of its files are those of `other`, both as loaded and now.
  bool is_same_as(const Planner& other) const;

  /// Throws InputError if such frames cannot be reduced, also if the plan would not fit the device.
  std::shared_ptr<const Plan> plan(std::size_t device, const Calibration& calibration, Shape shape);

 private:
  /// A plan, or why there can be none.
  struct KnownPlan {
    std::optional<std::uint64_t> key;  ///< Unset for a plan of the revision before.
    std::shared_ptr<const Plan> plan;
    std::string error;
  };
  struct DevicePlans {
    DevicePlans(const Config& config, const Device& given)
        : device(given), limits(config, given.info()), route(config, given) {}

    const Device& device;
    const BatchLimits limits;
    const CompiledRoute route;
    mutable std::mutex mutex;     ///< Guards `known`, and is held while a plan is made.
    std::deque<KnownPlan> known;  ///< The latest first.
  };

  std::shared_ptr<const Plan> build(const DevicePlans& target, const Calibration& calibration,
                                    Shape shape) const;

  const PatternArrays sink_arrays_;
  const double device_share_;
  const std::shared_ptr<const Config> config_;
  Profile& profile_;
  CalibrationFiles files_;
  const std::uint64_t checksum_;
  std::deque<DevicePlans> devices_;
};

}  // namespace scatterd
