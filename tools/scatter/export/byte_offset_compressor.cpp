#include "tools/scatter/export/byte_offset_compressor.hpp"

#include "daemon/base/numbers.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

std::vector<Bytes> ByteOffsetCompressor::compress(const DenseFrames& frames) {
  if (frames.dtype == Dtype::float32) throw InputError("byte_offset cannot hold float32 pixels");
  const Device& device = queue_.device();
  const std::uint32_t pixels = to_u32(frames.shape.pixels());
  const Grid grid{divide_up(pixels, std::size_t{device.tuning().offset_lanes} * device.tuning().offset_chunk),
                  frames.count};
  std::vector<cl_uint> lengths(frames.count);
  tile_bytes_.reserve(device, grid.x * grid.y * sizeof(cl_uint));
  lengths_.reserve(device, frames.count * sizeof(cl_uint));
  queue_.run("compress_count", grid, frames.pixels, frames.stride, frames.type_code(), pixels, tile_bytes_);
  queue_.run("compress_scan", {1, frames.count}, tile_bytes_, to_u32(grid.x), lengths_);
  queue_.download("download_lengths", lengths_, 0, frames.count * sizeof(cl_uint), lengths.data());
  queue_.wait();

  std::vector<cl_ulong> offsets{0};
  for (const cl_uint length : lengths) offsets.push_back(offsets.back() + length);
  offsets_.reserve(device, offsets.size() * sizeof(cl_ulong));
  streams_.reserve(device, round_up(offsets.back(), mebibyte));
  host_streams_.reserve(device, streams_.bytes());
  queue_.upload("upload_offsets", offsets.data(), offsets.size() * sizeof(cl_ulong), offsets_);
  queue_.run("compress_write", grid, frames.pixels, frames.stride, frames.type_code(), pixels, tile_bytes_,
             offsets_, streams_);
  queue_.download("download_streams", streams_, 0, offsets.back(), host_streams_.data());
  queue_.wait();

  std::vector<Bytes> streams;
  streams.reserve(lengths.size());
  for (std::size_t i = 0; i < lengths.size(); ++i)
    streams.emplace_back(host_streams_.data() + offsets[i], lengths[i]);
  return streams;
}

}  // namespace scatterd
