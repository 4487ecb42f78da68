#pragma once

#include "daemon/config/detectors.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

class Device;

/// Gives each joined pattern that has no radial range that of the centres of all its detectors' pixels, as
/// pyFAI's MultiGeometry does. It reads their geometries, and throws InputError.
Config with_joined_ranges(Config config);

/// The settings of a joined pattern under one revision of the config, with its analysis.
class PatternRevision {
 public:
  /// `config` must have its joined ranges. This reads the files that the pattern names. If a detector has a
  /// geometry, it also checks the analysis against the axes, and makes it ready on the `device`, unless that
  /// is null. Throws InputError.
  PatternRevision(const Config& config, std::size_t index, const Device* device, std::uint32_t number);

  bool is_same_as(const PatternRevision& other) const;
  const IntegrationConfig& integration() const { return config->integrations.front(); }

  /// Describes the rows that are joined on the axes of this part of a detector. Only one thread at a time may
  /// call it. Throws InputError if the analysis does not suit them.
  ReductionInfo describe(PatternAxes axes, std::optional<double> wavelength);

  const JoinedSettings settings;
  const std::shared_ptr<const Config> config;  ///< That of the settings, with its files loaded.
  const std::uint32_t number;

 private:
  const Device* device_;
  std::optional<ReductionInfo> latest_;
};

}  // namespace scatterd
