#pragma once

#include "daemon/pipeline/planner.hpp"

namespace scatterd {

/// A config as it was loaded, with its files, and a planner for each device.
struct Revision {
  /// It takes over what has not changed since `before`, if there is one. Throws InputError.
  Revision(Config given, const std::vector<const Device*>& devices, Profile& profile, const Revision* before);

  /// Whether the config and the content of its files are those of `other`, then and now.
  bool is_same_as(const Revision& other) const;

  const std::uint32_t number;
  const std::shared_ptr<const Config> config;
  const std::shared_ptr<CalibrationFiles> source;
  const std::uint64_t checksum;
  std::deque<BatchLimits> budgets;
  std::deque<Planner> planners;
};

}  // namespace scatterd
