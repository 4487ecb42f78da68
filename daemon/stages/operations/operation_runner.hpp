#pragma once

#include "daemon/base/opencl/queue.hpp"
#include "daemon/stages/device_data.hpp"
#include "daemon/stages/operations/operations.hpp"

namespace scatterd {

/// Runs Operations on a batch, with working memory of its own. `images` holds the operands' images, each as
/// large as a frame of floats.
class OperationRunner {
 public:
  explicit OperationRunner(Queue& queue) : queue_(queue) {}

  /// Queues the steps, and gives the frames that they make. An expression overwrites frames of 32-bit pixels
  /// in place.
  ValidFrames apply(const Operations& operations, ValidFrames frames, const Buffer& images);

  /// Queues the scalars, over the pixels that are valid and have a bit in `usable`. Their columns
  /// follow each other from `to` on.
  void measure(const Operations& operations, const ValidFrames& frames, const Buffer& images,
               const Buffer& usable, ColumnPlace to);

 private:
  Queue& queue_;
  std::array<Buffer, 2> spares_;
  Buffer tiles_;
};

}  // namespace scatterd
