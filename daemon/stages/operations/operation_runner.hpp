#pragma once

#include "daemon/stages/integrate/integrator.hpp"
#include "daemon/stages/operations/operations.hpp"

namespace scatterd {

/// Frames on the device, and which of their values are data.
struct ValidFrames {
  DenseFrames dense;
  Validity validity;
};

/// Runs Operations on a batch, with working memory of its own. `images` are as long as frames of floats.
class OperationRunner {
 public:
  explicit OperationRunner(Queue& queue) : queue_(queue) {}

  /// Queues the steps. They overwrite `frames` where the result fits.
  ValidFrames apply(const Operations& operations, ValidFrames frames, const Buffer& images);

  /// Queues the scalars, over the pixels that are valid and have a bit in `usable`.
  void measure(const Operations& operations, const ValidFrames& frames, const Buffer& images,
               const Buffer& usable, NumberPlace to);

 private:
  Queue& queue_;
  std::array<Buffer, 2> spares_;
  Buffer tiles_;
};

}  // namespace scatterd
