#include "daemon/stages/integrate/layouts.hpp"

#include "scatterd/patterns.hpp"

namespace scatterd {

MatrixLayout layout_for(const IntegrationConfig& config, const DeviceInfo& device) {
  if (needs_statistics(config)) return MatrixLayout::rows;
  if (config.layout != MatrixLayout::automatic) return config.layout;
  return device.is_cpu() ? MatrixLayout::csr : MatrixLayout::lut;
}

DeviceMatrix empty_matrix(MatrixLayout layout) {
  if (layout == MatrixLayout::lut) return EllMatrix();
  if (layout == MatrixLayout::rows) return ByBinMatrix();
  return TiledMatrix();
}

DeviceMatrix lay_out(const Matrix& matrix, MatrixLayout layout, const PixelFactors& factors,
                     const Tuning& tuning) {
  if (layout == MatrixLayout::lut) return ell_matrix(matrix, factors.shape, factors.normalization, tuning);
  if (layout == MatrixLayout::rows) return by_bin_matrix(matrix, factors, tuning);
  return tile_matrix(matrix, factors.shape, factors.normalization, tuning);
}

}  // namespace scatterd
