#pragma once

#include "daemon/stages/integrate/csc.hpp"
#include "daemon/stages/stage.hpp"

namespace scatterd {

/// Goes from bitshuffle-LZ4 blocks to the list of a frame's lit pixels, and from that to its events and
/// curves. No dense frame is made, so the time follows the photons. This is what the kinds for a CPU and for
/// a GPU share.
class SparseStage : public Stage {
 public:
  /// It takes the frames of whole numbers that are compressed well or come as events, if a pixel of 0 is
  /// valid.
  bool takes(const FrameFormat& format, std::size_t encoded_bytes, const Validity& validity) const override;

 protected:
  /// Whether a frame comes as events, or is compressed so well that most of its pixels must be 0.
  static bool is_sparse(const FrameFormat& format, std::size_t encoded_bytes);
};

/// Gives a checksum of all that the matrix by pixel of an integration is made from, for PlanInputs::part.
std::uint64_t pixel_matrix_checksum(PlanInputs& inputs, const IntegrationConfig& integration);

/// Builds that matrix, or loads it from the cache.
PixelMatrix make_pixel_matrix(PlanInputs& inputs, const IntegrationConfig& integration);

/// These give null if a matrix is too wide to be stored by pixel.
std::unique_ptr<const SparseStage> make_native_sparse_stage(PlanInputs& inputs);
/// This one also gives null for a device without 64-bit atomics, and for very many bins.
std::unique_ptr<const SparseStage> make_device_sparse_stage(PlanInputs& inputs);

}  // namespace scatterd
