// The bins and regions of a calibration, from its geometry or from users' files. All throw InputError.
#pragma once

#include "daemon/calibration/calibration.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

inline constexpr std::uint32_t most_xpcs_regions = 1024;

/// The integration's binning, with the series' angles. If `calibration.axes` is set, open ranges are filled
/// in from that calibration.
Binning binning_for(const IntegrationConfig& integration, const Calibration& calibration, Shape shape);

/// Pixels that are non-zero in `mask` have no weight.
Matrix matrix_for(const IntegrationConfig& integration, const Calibration& calibration, Shape shape,
                  const std::vector<std::uint8_t>& mask, std::size_t most_entries);

Regions regions_for(const XpcsConfig& xpcs, const Calibration& calibration, Shape shape,
                    const std::vector<std::uint8_t>& mask);

}  // namespace scatterd
