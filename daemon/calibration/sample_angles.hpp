// The angles of a film or a fibre that a series brings in the `meta` of its start message.
#pragma once

#include "scatterd/config.hpp"
#include "scatterd/messages.hpp"

namespace scatterd {

/// Those that are set take the place of the config's, in every integration with a fibre axis.
struct SampleAngles {
  std::optional<double> incidence_deg, tilt_deg;

  bool any() const { return incidence_deg || tilt_deg; }
  std::uint64_t checksum() const;

  /// Gives the integration with these angles, and with its `grazing` set if it has a fibre axis.
  IntegrationConfig applied_to(IntegrationConfig integration) const;
};

/// Gives none for a config that has no use for them. One that is no angle is left out, and the log says so.
SampleAngles angles_in(const StartMessage& start, const Config& config);

}  // namespace scatterd
