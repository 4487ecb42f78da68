#include "daemon/integrate/layouts.hpp"

namespace scatterd {

MatrixLayout layout_for(const IntegrationConfig& config, const DeviceInfo& device) {
  if (config.layout != MatrixLayout::automatic) return config.layout;
  return device.is_cpu() ? MatrixLayout::csr : MatrixLayout::lut;
}

DeviceMatrix empty_matrix(MatrixLayout layout) {
  if (layout == MatrixLayout::lut) return PaddedMatrix();
  return TiledMatrix();
}

DeviceMatrix lay_out(const Matrix& matrix, MatrixLayout layout, Shape shape,
                     const std::vector<float>& normalization, const Tuning& tuning) {
  if (layout == MatrixLayout::lut) return pad_matrix(matrix, shape, normalization, tuning);
  return tile_matrix(matrix, shape, normalization, tuning);
}

}  // namespace scatterd
