#pragma once

#include "daemon/base/opencl/queue.hpp"
#include "daemon/calibration/pixel_rule.hpp"
#include "daemon/stages/decode/dense_frames.hpp"
#include "daemon/stages/integrate/layouts.hpp"

namespace scatterd {

/// One integration's matrix on the device, which all lanes share.
struct Integration {
  /// Throws InputError for a window outside the radial axis.
  Integration(const Device& device, const DeviceMatrix& matrix, IntegrationConfig given);

  std::size_t matrix_bytes() const;
  std::size_t pattern_bytes() const {
    return std::size_t{arrays} * bins * sizeof(float);
  }  ///< For each frame.
  std::size_t partial_bytes(const Tuning& tuning, std::size_t frames) const;

  IntegrationConfig config;
  MatrixLayout layout = MatrixLayout::csr;
  Buffer tiles, segments, entries, first_slots, constants;
  Buffer bin_of_pixel;  ///< With sigma-clipping only.
  Buffer window_ranges, window_weights;
  std::uint32_t groups = 0, slots = 0, bins = 0, arrays = 0, ways = 0;
};

/// The images that an integration reads beside the frames. `dark` and `variance` may be empty.
struct CorrectionBuffers {
  Buffer dark, normalization, variance;
};

/// Where a batch's patterns go: from the byte `offset`, as a PatternBlock has them.
struct PatternPlace {
  const Buffer& patterns;
  std::size_t offset = 0;
};

/// Where a batch's computed values go: doubles as [frame][`each` of them], from the `first` of a frame's.
struct NumberPlace {
  const Buffer& numbers;
  std::uint32_t first, each;
};

/// Corrects and integrates a batch, with working memory of its own.
class Integrator {
 public:
  explicit Integrator(Queue& queue) : queue_(queue) {}

  void reserve(const Integration& integration, std::size_t frames);

  /// Queues the work. With `peak_sigmas`, `cuts` gets each bin's intensity that many deviations above its
  /// mean.
  void integrate(const DenseFrames& frames, const Validity& validity, const CorrectionBuffers& corrections,
                 const Integration& integration, PatternPlace place,
                 std::optional<double> peak_sigmas = std::nullopt);
  const Buffer& cuts() const { return cuts_; }

  /// Queues the areas of the integration's windows.
  void measure_windows(const Integration& integration, std::uint32_t frames, PatternPlace from,
                       NumberPlace to);

 private:
  void sum(const DenseFrames& frames, const PixelRule& rule, const CorrectionBuffers& corrections,
           const Integration& integration, PatternPlace place);

  Queue& queue_;
  Buffer partial_, mended_, cuts_;
};

}  // namespace scatterd
