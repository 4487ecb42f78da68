#pragma once

#include <variant>

#include "daemon/integrate/padded.hpp"
#include "daemon/integrate/rows.hpp"
#include "daemon/integrate/tiles.hpp"

namespace scatterd {

using DeviceMatrix = std::variant<TiledMatrix, PaddedMatrix, RowMatrix>;

/// What its statistics need; else the config's choice, or the layout that measures faster on this type of
/// device.
MatrixLayout layout_for(const IntegrationConfig& config, const DeviceInfo& device);

DeviceMatrix empty_matrix(MatrixLayout layout);
DeviceMatrix lay_out(const Matrix& matrix, MatrixLayout layout, const PixelFactors& factors,
                     const Tuning& tuning);

}  // namespace scatterd
