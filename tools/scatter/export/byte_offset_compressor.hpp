#pragma once

#include "daemon/base/opencl/queue.hpp"
#include "daemon/stages/decode/dense_frames.hpp"

namespace scatterd {

/// Compresses a batch of integer frames to byte-offset on the device.
class ByteOffsetCompressor {
 public:
  explicit ByteOffsetCompressor(Queue& queue) : queue_(queue) {}

  /// Waits for the streams, which are valid until the next call. Throws InputError for float32 frames.
  std::vector<Bytes> compress(const DenseFrames& frames);

 private:
  Queue& queue_;
  Buffer tile_bytes_, lengths_, offsets_, streams_;
  Pinned host_streams_;
};

}  // namespace scatterd
