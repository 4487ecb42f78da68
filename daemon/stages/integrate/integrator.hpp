#pragma once

#include "daemon/base/opencl/queue.hpp"
#include "daemon/stages/device_data.hpp"
#include "daemon/stages/integrate/layouts.hpp"
#include "scatterd/patterns.hpp"

namespace scatterd {

/// One integration's matrix on the device, which all batch workers share.
struct Integration {
  Integration(const Device& device, const DeviceMatrix& matrix, IntegrationConfig given);

  std::size_t matrix_bytes() const;
  std::size_t partial_bytes(const Tuning& tuning, std::size_t frames) const;

  IntegrationConfig config;
  MatrixLayout layout = MatrixLayout::csr;
  Buffer tiles, segments, entries, first_slots, constants;
  Buffer pixels, extras;  ///< Only the layout `rows` has these.
  Buffer bin_of_pixel;    ///< It is empty without sigma-clipping.
  std::uint32_t groups = 0, slots = 0, bins = 0, ways = 0;
  PatternArrays arrays;  ///< Those that are written. The layout `rows` always writes all.
};

/// Corrects and integrates a batch, with working memory of its own.
class Integrator {
 public:
  explicit Integrator(Queue& queue) : queue_(queue) {}

  void reserve(const Integration& integration, std::size_t frames);

  /// Queues the work. A frame's arrays follow each other from `place` on, in the order of `pattern_arrays`.
  /// With `peak_sigmas`, `cuts` gets for each bin the intensity that is so many deviations above its mean.
  void integrate(const DenseFrames& frames, const Validity& validity, const CorrectionBuffers& corrections,
                 const Integration& integration, ColumnPlace place,
                 std::optional<double> peak_sigmas = std::nullopt);
  const Buffer& cuts() const { return cuts_; }

 private:
  void sum(const DenseFrames& frames, const PixelRule& rule, const CorrectionBuffers& corrections,
           const Integration& integration, ColumnPlace place);

  Queue& queue_;
  Buffer partial_, recomputed_, cuts_;
};

}  // namespace scatterd
