#include "daemon/stages/decode/decoder.hpp"

#include <algorithm>
#include <bit>

namespace scatterd {
namespace {

constexpr std::size_t read_ahead = 32;  // the kernels may read this far past a stream

/// An EncodedBlock as kernels/decode/lz4_block.cl reads it.
struct DeviceBlock {
  std::uint32_t source, source_bytes, target, target_bytes;
};
constexpr std::uint32_t stored_bit = 0x80000000U;

}  // namespace

void Decoder::reserve(std::size_t encoded_bytes, std::size_t dense_bytes) {
  input_.reserve(queue_.device(), encoded_bytes + read_ahead);
  dense_.pixels.reserve(queue_.device(), dense_bytes);
}

const DenseFrames& Decoder::decode(const FrameFormat& format, const std::uint8_t* slot,
                                   std::span<const EncodedFrame> frames) {
  dense_.shape = format.shape;
  dense_.dtype = format.dtype;
  dense_.stride = padded(format.decoded_bytes());
  const std::size_t bytes = frames.back().offset + frames.back().bytes;
  const DeviceDecoder decoder = codec_of(format.encoding).device_decoder;
  reserve(decoder == DeviceDecoder::raw ? 0 : bytes, dense_.stride * frames.size());

  switch (decoder) {
    case DeviceDecoder::none:
      throw std::logic_error("a batch is not in its format_on_device");
    case DeviceDecoder::raw:
      upload_table(frames);
      queue_.upload("upload_frames", slot, bytes, dense_.pixels);
      break;
    case DeviceDecoder::byte_offset:
      decode_byte_offset({slot, bytes}, frames);
      break;
    case DeviceDecoder::lz4:
    case DeviceDecoder::bitshuffle_lz4:
      decode_lz4(upload_blocks(format, slot, frames), decoder == DeviceDecoder::bitshuffle_lz4);
      break;
    case DeviceDecoder::bitshuffle_zstd:
      decode_zstd(upload_blocks(format, slot, frames));
      break;
    case DeviceDecoder::events:
      place_events(upload_blocks(format, slot, frames));
      break;
  }
  return dense_;
}

std::span<const FrameEntry> Decoder::download_table() {
  queue_.download("download_table", dense_.table, 0, dense_.count * sizeof(FrameEntry), host_table_.data());
  return {host_table_.data<FrameEntry>(), dense_.count};
}

/// A frame's units of work are its tiles of `tile_bytes`, or its blocks if that is 0.
Decoder::WorkUnits Decoder::upload_table(std::span<const EncodedFrame> frames, std::size_t tile_bytes,
                                         std::size_t spare_bytes) {
  const Device& device = queue_.device();
  const std::size_t bytes = frames.size() * sizeof(FrameEntry) + spare_bytes;
  host_table_.reserve(device, std::bit_ceil(bytes | 4096));
  dense_.table.reserve(device, host_table_.bytes());
  dense_.count = to_u32(frames.size());
  WorkUnits all;
  FrameEntry* entry = host_table_.data<FrameEntry>();
  for (const EncodedFrame& frame : frames) {
    const std::size_t units = tile_bytes > 0 ? divide_up(frame.bytes, tile_bytes) : frame.blocks.size();
    *entry++ = {.offset = to_u32(frame.offset),
                .bytes = to_u32(frame.bytes),
                .first_piece = to_u32(all.total),
                .pieces = to_u32(units),
                .monitor = frame.monitor,
                .fault = frame.bytes == 0 ? Fault::unread : Fault::none};
    all = {all.total + units, std::max(all.most, units)};
  }
  std::fill_n(host_table_.data() + bytes - spare_bytes, spare_bytes, 0);
  queue_.upload("upload_table", host_table_.data(), bytes, dense_.table);
  return all;
}

void Decoder::list_blocks(std::span<const EncodedFrame> frames) {
  std::size_t blocks = 0;
  for (const EncodedFrame& frame : frames) blocks += frame.blocks.size();
  blocks_are_listed_ = blocks > 0;
  any_large_ = false;
  if (blocks == 0) return;
  const Device& device = queue_.device();
  host_blocks_.reserve(device, std::bit_ceil(blocks * sizeof(DeviceBlock)));
  blocks_.reserve(device, host_blocks_.bytes());
  const std::uint32_t small = device.tuning().lz4_block;
  bool any_large = false;
  DeviceBlock* next = host_blocks_.data<DeviceBlock>();
  for (const EncodedFrame& frame : frames) {
    for (const EncodedBlock& block : frame.blocks) {
      *next++ = {block.source, block.source_bytes | (block.stored ? stored_bit : 0), block.target,
                 block.target_bytes};
      any_large |= block.target_bytes > small || block.source_bytes > small + small / 255 + 16;
    }
  }
  any_large_ = any_large;
}

void Decoder::decode_byte_offset(Bytes slot, std::span<const EncodedFrame> frames) {
  const Device& device = queue_.device();
  const WorkUnits tiles =
      upload_table(frames, std::size_t{device.tuning().offset_lanes} * device.tuning().offset_chunk);
  queue_.upload("upload_frames", slot.data(), slot.size(), input_);
  const std::size_t room = std::bit_ceil(tiles.total);
  tile_maps_.reserve(device, room * sizeof(cl_ulong));
  tile_entries_.reserve(device, room);
  tile_counts_.reserve(device, room * sizeof(cl_uint));
  tile_sums_.reserve(device, room * sizeof(cl_uint));
  const Grid lane_each{divide_up(tiles.most, device.tuning().scan_lanes), dense_.count};
  const Grid group_each{tiles.most, dense_.count};
  queue_.run("offset_maps", lane_each, input_, dense_.table, tile_maps_);
  queue_.run("offset_entries", lane_each, dense_.table, tile_maps_, tile_entries_);
  queue_.run("offset_count", group_each, input_, dense_.table, tile_entries_, tile_counts_, tile_sums_);
  queue_.run("offset_scan", {1, dense_.count}, dense_.table, tile_counts_, tile_sums_,
             to_u32(dense_.shape.pixels()));
  queue_.run("offset_decode", group_each, input_, dense_.table, tile_entries_, tile_counts_, tile_sums_,
             dense_.pixels, dense_.stride, to_u32(size_of(dense_.dtype)));
}

DeviceBlocks Decoder::upload_blocks(const FrameFormat& format, const std::uint8_t* slot,
                                    std::span<const EncodedFrame> frames, std::size_t spare_bytes) {
  const std::size_t bytes = frames.back().offset + frames.back().bytes;
  if (input_.bytes() < bytes + read_ahead) input_.reserve(queue_.device(), std::bit_ceil(bytes + read_ahead));
  queue_.upload("upload_frames", slot, bytes, input_);
  const WorkUnits blocks = upload_table(frames, 0, spare_bytes);
  if (!blocks_are_listed_) list_blocks(frames);
  if (std::exchange(blocks_are_listed_, false))
    queue_.upload("upload_blocks", host_blocks_.data(), blocks.total * sizeof(DeviceBlock), blocks_);
  const std::size_t stride = padded(format.decoded_bytes());
  if (any_large_ && codec_of(format.encoding).device_decoder == DeviceDecoder::bitshuffle_lz4)
    planes_.reserve(queue_.device(), stride * frames.size() + read_ahead);
  return {input_,
          dense_.table,
          blocks_,
          planes_,
          stride,
          dense_.count,
          to_u32(blocks.most),
          any_large_,
          host_table_.data<FrameEntry>()};
}

void Decoder::place_events(const DeviceBlocks& batch) {
  queue_.clear(dense_.pixels, 0, batch.frames * dense_.stride);
  queue_.run("place_events", {batch.most, batch.frames}, input_, dense_.table, blocks_, dense_.pixels,
             dense_.stride, dense_.type_code());
}

void Decoder::decode_lz4(const DeviceBlocks& batch, bool shuffled) {
  const Grid grid{batch.most, batch.frames};
  const std::uint32_t width = shuffled ? to_u32(size_of(dense_.dtype)) : 0;
  queue_.run("lz4_small", grid, input_, dense_.table, blocks_, dense_.pixels, dense_.stride, width);
  if (!batch.any_large) return;
  queue_.run("lz4_large", grid, input_, dense_.table, blocks_, shuffled ? planes_ : dense_.pixels,
             dense_.pixels, dense_.stride, width);
}

void Decoder::decode_zstd(const DeviceBlocks& batch) {
  planes_.reserve(queue_.device(), batch.stride * batch.frames + read_ahead);
  queue_.run("zstd_blocks", {batch.most, batch.frames}, input_, dense_.table, blocks_, planes_, dense_.pixels,
             dense_.stride, to_u32(size_of(dense_.dtype)));
}

}  // namespace scatterd
