#pragma once

#include <deque>

#include "daemon/base/pool.hpp"
#include "daemon/pipeline/batch.hpp"
#include "scatterd/derived.hpp"

namespace scatterd {

/// A sum of frames on the device.
struct ImageSum {
  Buffer sums, counts;
  bool fresh = true;
};

/// Sums frames on the device, and brings the sums to the host as corrected images.
class ImageSummer {
 public:
  ImageSummer(const Device& device, Profile& profile);

  /// Queues the adding of the frames at `rows`, which ascend. With a `threshold`, only of their events.
  void add(ImageSum& sum, const FramesOnDevice& from, std::span<const std::size_t> rows,
           std::optional<double> threshold = std::nullopt);

  enum class Form : std::uint8_t {
    raw,        ///< "image", with 0 where nothing was added.
    corrected,  ///< "image", with NaN there.
    counted,    ///< That, and "count": the frames in which each pixel was valid.
  };

  /// Adds the arrays to `product`, and empties `sum`. It waits while the sinks hold all its memory for
  /// images.
  void take(ImageSum& sum, const Plan& plan, Form form, DerivedResult& derived);

  Queue& queue() { return queue_; }

 private:
  Queue queue_;
  Buffer image_;
  std::vector<ImageSum> spares_;
  Pool<Pinned> memory_;
};

/// One for each device.
class ImageSummers {
 public:
  ImageSummers(const std::vector<const Device*>& devices, Profile& profile) {
    for (const Device* device : devices) all_.emplace_back(*device, profile);
  }

  ImageSummer& first() { return all_.front(); }
  ImageSummer& of(const Plan& plan) {
    return *std::ranges::find(all_, plan.device, [](ImageSummer& one) { return &one.queue().device(); });
  }

 private:
  std::deque<ImageSummer> all_;
};

}  // namespace scatterd
