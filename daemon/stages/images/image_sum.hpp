#pragma once

#include <deque>

#include "daemon/base/opencl/queue.hpp"
#include "daemon/base/pool.hpp"
#include "daemon/stages/device_data.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// A sum of frames on the device.
struct ImageSum {
  Buffer sums, counts;
  bool fresh = true;
};

/// Sums frames on the device, and brings the sums to the host as corrected images.
class ImageSummer {
 public:
  explicit ImageSummer(Queue& queue);

  /// Queues the adding of the frames at `rows`, which must ascend. With a `threshold`, only their events are
  /// added.
  void add(ImageSum& sum, const FramesOnDevice& from, std::span<const std::size_t> rows,
           std::optional<double> threshold = std::nullopt);

  enum class Form : std::uint8_t {
    raw,        ///< The array "image" is uncorrected, and 0 where nothing was added.
    corrected,  ///< The array "image" is corrected, and NaN where nothing was added.
    counted,    ///< As `corrected`, and the array "count" says in how many frames each pixel was valid.
  };

  /// Adds the arrays to `derived`, and empties `sum`. It waits while the sinks hold all its memory for
  /// images.
  void take(ImageSum& sum, Shape shape, const PixelBuffers& pixels, Form form, DerivedResult& derived);

  Queue& queue() { return queue_; }

 private:
  Queue& queue_;
  Buffer image_;
  std::vector<ImageSum> spares_;
  Pool<Pinned> memory_;
};

}  // namespace scatterd
