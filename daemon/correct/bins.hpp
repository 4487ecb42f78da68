// The bins and regions of a setup, from its geometry or from users' files. These throw InputError.
#pragma once

#include "daemon/correct/setup.hpp"
#include "daemon/results/results.hpp"

namespace scatterd {

inline constexpr std::uint32_t most_xpcs_regions = 1024;

/// That of the config, on the axes that the setup must keep, if any.
Binning binning_for(const IntegrationConfig& integration, const Setup& setup, Shape shape);

/// Pixels that are non-zero in `mask` have no weight.
Matrix matrix_for(const IntegrationConfig& integration, const Setup& setup, Shape shape,
                  const std::vector<std::uint8_t>& mask, std::size_t most_entries);

Regions regions_for(const XpcsConfig& xpcs, const Setup& setup, Shape shape,
                    const std::vector<std::uint8_t>& mask);

}  // namespace scatterd
