#pragma once

#include "daemon/base/pool.hpp"
#include "daemon/stages/tomography/back_projector.hpp"
#include "daemon/stages/tomography/voxel_analysis.hpp"

namespace scatterd {

/// Gives the host memory that the tomography of a config takes at most, on a CPU.
double reconstruction_bytes(const Config& config, std::size_t bins);

/// A scan's curves and measured angles at one moment.
struct SinogramState {
  Sinogram sinogram;
  std::vector<double> angles;
};

/// The slices of one scan, and the analysis of their voxels. One thread may use it. Its functions throw
/// DeviceError.
class Reconstruction {
 public:
  Reconstruction(std::uint64_t scan, const Device& device);

  /// Says whether the sinks have let go of enough former slices for new ones to stay within the budget.
  bool has_room() const { return spare_.available() > 0; }

  /// Makes all slices anew, since each line moves the axis and the weights of the others.
  void update(const SinogramState& state, const SliceSetting& setting, const std::stop_token& stop);
  /// There are no slices before the first frame.
  bool has_slices() const { return slices_ != nullptr; }

  bool has_voxels_left() const { return has_slices() && voxels_ && !voxels_->is_done(); }
  void analyse_voxels() { voxels_.value().advance(*slices_); }

  /// Gives a result with every bin, which goes to the file if it `is_final`, and then the one to publish.
  std::vector<DerivedResult> results(bool is_final) const;

 private:
  using Slices = std::vector<float>;

  void summarize(const Sinogram& sinogram);

  std::uint64_t scan_;
  Profile profile_;
  Workspace workspace_;
  BackProjector projector_;
  Pool<Slices> spare_;
  SliceSetting setting_;
  std::optional<VoxelAnalysis> voxels_;
  std::shared_ptr<Slices> slices_;
  /// The arrays that both results have, and the fewer bins of the published one.
  DerivedResult shared_, published_;
};

}  // namespace scatterd
