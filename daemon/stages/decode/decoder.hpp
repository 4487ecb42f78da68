#pragma once

#include "daemon/base/opencl/queue.hpp"
#include "daemon/stages/decode/dense_frames.hpp"
#include "daemon/stages/decode/encoded.hpp"

namespace scatterd {

/// A batch of blocks on the device, as kernels/decode/lz4_block.cl reads it.
struct DeviceBlocks {
  Buffer input, table, blocks;
  /// Has room for the frames, `stride` bytes apart, if a shuffled block is too large for local memory.
  Buffer planes;
  std::uint64_t stride = 0;
  std::uint32_t frames = 0;
  std::uint32_t most = 0;  ///< The number of blocks in the frame that has the most.
  bool any_large = false;
  FrameEntry* host_table = nullptr;  ///< Pinned memory that `table` was uploaded from, and can return to.
};

/// Uploads a batch and decodes it on the device, in a few launches and with no read-back between them.
class Decoder {
 public:
  explicit Decoder(Queue& queue) : queue_(queue) {}

  /// Takes the memory for batches of this size now, rather than when they come.
  void reserve(std::size_t encoded_bytes, std::size_t dense_bytes);

  /// Queues the work; the queue must be idle. `slot` holds the frames as `load_encoded` leaves them, and
  /// `format` is their `format_on_device`.
  const DenseFrames& decode(const FrameFormat& format, const std::uint8_t* slot,
                            std::span<const EncodedFrame> frames);

  /// Writes the list of the next batch's blocks, which needs only the host. A caller may do this before it
  /// takes its turn on the device; otherwise it is done with the upload.
  void list_blocks(std::span<const EncodedFrame> frames);

  /// Like `decode`, but only uploads a batch of blocks, for a kernel that decodes them itself. The table
  /// gets `spare_bytes` of zeros after its entries.
  DeviceBlocks upload_blocks(const FrameFormat& format, const std::uint8_t* slot,
                             std::span<const EncodedFrame> frames, std::size_t spare_bytes = 0);

  /// Queues the download of the frames' entries, which are valid after the queue's next `wait`.
  std::span<const FrameEntry> download_table();

 private:
  /// The number of tiles or blocks in the whole batch, and in the frame that has the most.
  struct WorkUnits {
    std::size_t total = 0, most = 0;
  };

  WorkUnits upload_table(std::span<const EncodedFrame> frames, std::size_t tile_bytes = 0,
                         std::size_t spare_bytes = 0);
  void decode_byte_offset(Bytes slot, std::span<const EncodedFrame> frames);
  void decode_lz4(const DeviceBlocks& batch, bool shuffled);
  void decode_zstd(const DeviceBlocks& batch);
  void place_events(const DeviceBlocks& batch);

  Queue& queue_;
  DenseFrames dense_;
  Pinned host_table_, host_blocks_;
  bool blocks_are_listed_ = false;
  /// Whether a listed block may be too large for local memory; the kernels make sure.
  bool any_large_ = false;
  Buffer input_, blocks_, planes_;
  Buffer tile_maps_, tile_entries_, tile_counts_, tile_sums_;
};

}  // namespace scatterd
