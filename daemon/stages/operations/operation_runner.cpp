#include "daemon/stages/operations/operation_runner.hpp"

#include <bit>

#include "daemon/stages/decode/encoded.hpp"

namespace scatterd {

ValidFrames OperationRunner::apply(const Operations& operations, ValidFrames frames, const Buffer& images) {
  const Device& device = queue_.device();
  DenseFrames& dense = frames.dense;
  const cl_ulong stride = floats_apart(dense.shape);
  const std::uint32_t quads = to_u32(divide_up(dense.shape.pixels(), 4));
  std::size_t turn = 0;
  for (const Operations::Step& step : operations.steps) {
    Buffer out = dense.pixels;
    if (!step.kernel.empty() || size_of(dense.dtype) != sizeof(float)) {
      Buffer& spare = spares_.at(turn++ % 2);
      spare.reserve(device, dense.count * stride * sizeof(float));
      out = spare;
    }
    if (step.kernel.empty()) {
      queue_.run_from(step.program, "expression", {device.groups_for(quads), dense.count}, dense.pixels,
                      dense.stride, dense.type_code(), rule_for(frames.validity, dense.dtype), quads,
                      dense.shape.columns, images, stride, cl_uint{step.as_counts}, out);
    } else {
      queue_.run_from(step.program, step.kernel, {dense.shape.columns, dense.shape.rows, dense.count},
                      dense.pixels, out, stride, dense.shape.rows, dense.shape.columns, images,
                      operations.constants);
    }
    dense.pixels = out;
    dense.stride = stride * sizeof(float);
    dense.dtype = step.as_counts ? Dtype::uint32 : Dtype::float32;
    frames.validity = {};
  }
  return frames;
}

void OperationRunner::measure(const Operations& operations, const ValidFrames& frames, const Buffer& images,
                              const Buffer& usable, ColumnPlace to) {
  const Device& device = queue_.device();
  const DenseFrames& dense = frames.dense;
  const std::uint32_t quads = to_u32(divide_up(dense.shape.pixels(), 4)),
                      tiles = to_u32(device.groups_for(quads));
  cl_uint column = to.first<double>();
  for (const Operations::Scalar& scalar : operations.scalars) {
    tiles_.reserve(device, std::size_t{std::bit_ceil(dense.count)} * tiles * 2 * sizeof(double));
    const auto statistic = static_cast<cl_uint>(scalar.statistic);
    queue_.run_from(scalar.program, "scalar_tiles", {tiles, dense.count}, dense.pixels, dense.stride,
                    dense.type_code(), rule_for(frames.validity, dense.dtype), quads, dense.shape.columns,
                    images, floats_apart(dense.shape), usable, statistic, tiles_);
    queue_.run_from(scalar.program, "scalar_frames", {divide_up(dense.count, device.tuning().map_lanes)},
                    tiles_, tiles, dense.count, statistic, to.buffer, column++, to.step<double>());
  }
}

}  // namespace scatterd
