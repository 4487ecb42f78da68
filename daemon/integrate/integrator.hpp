#pragma once

#include "daemon/correct/rule.hpp"
#include "daemon/decode/table.hpp"
#include "daemon/integrate/layouts.hpp"
#include "daemon/opencl/queue.hpp"

namespace scatterd {

/// One integration's matrix on the device, which all lanes share.
struct Integration {
  Integration(const Device& device, const DeviceMatrix& matrix, const IntegrationConfig& given);

  std::size_t matrix_bytes() const;
  std::size_t pattern_bytes() const;  ///< For each frame.
  std::size_t partial_bytes(const Tuning& tuning, std::size_t frames) const;

  IntegrationConfig config;
  bool padded;
  Buffer tiles, segments, entries, first_slots, constants;
  std::uint32_t tile_count = 0, slots = 0, bins = 0;
};

/// The images that an integration reads beside the frames. `dark` may be empty.
struct CorrectionBuffers {
  Buffer dark, normalization;
};

/// Corrects and integrates a batch, with working memory of its own.
class Integrator {
 public:
  explicit Integrator(Queue& queue) : queue_(queue) {}

  void reserve(const Integration& integration, std::size_t frames);

  /// Queues the work. The patterns go to `patterns` from the byte `offset`, as a PatternBlock has them.
  void integrate(const DenseFrames& frames, const Validity& validity, const CorrectionBuffers& corrections,
                 const Integration& integration, const Buffer& patterns, std::size_t offset);

 private:
  Queue& queue_;
  Buffer partial_, mended_;
};

}  // namespace scatterd
