#pragma once

#include <variant>

#include "daemon/stages/integrate/csr_by_bin.hpp"
#include "daemon/stages/integrate/csr_tiled.hpp"
#include "daemon/stages/integrate/ell.hpp"

namespace scatterd {

using DeviceMatrix = std::variant<TiledMatrix, EllMatrix, ByBinMatrix>;

/// Returns the by-bin layout if the integration needs more than weighted sums. Otherwise it returns the
/// config's choice, or by default the layout that is faster on this type of device.
MatrixLayout layout_for(const IntegrationConfig& config, const DeviceInfo& device);

DeviceMatrix empty_matrix(MatrixLayout layout);
DeviceMatrix lay_out(const Matrix& matrix, MatrixLayout layout, const PixelFactors& factors,
                     const Tuning& tuning);

}  // namespace scatterd
