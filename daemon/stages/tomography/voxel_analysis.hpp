#pragma once

#include "daemon/stages/analyser.hpp"
#include "daemon/stages/tomography/projections.hpp"
#include "daemon/stages/tomography/sinogram.hpp"

namespace scatterd {

/// The config and the axes of the series that slices are made for.
struct SliceSetting {
  std::shared_ptr<const Config> config;
  std::shared_ptr<const ReductionInfo> description;

  const PatternAxes& axes() const { return reconstructed_axes(*config, *description); }
};

/// Gives 1 for each voxel of the sample, and 0 for the air and what is only noise or streaks.
std::vector<std::uint8_t> sample_voxels(const Projections& projections, const Sinogram& sinogram);

/// Runs the windows, fits and phases of the reconstructed integration on the voxels' patterns. It goes round
/// the voxels a few at a time, so that slices can be shown while a slow device is still at work.
class VoxelAnalysis {
 public:
  VoxelAnalysis(const SliceSetting& setting, Workspace& workspace, std::size_t voxels);

  /// Makes every voxel of the sample due, for new slices. Each keeps its numbers until its turn comes.
  void restart(std::vector<std::uint8_t> inside, const Sinogram& sinogram, double variance_gain);
  bool is_done() const { return due_ == 0; }
  /// Analyses the next voxels that are due. Throws DeviceError.
  void advance(std::span<const float> slices);

  /// Adds a map of each value to a result, as `values/NAME` with this shape.
  void add_maps(DerivedResult& result, const std::vector<std::uint64_t>& shape) const;

 private:
  std::vector<std::vector<double>> maps_without_ghosts() const;

  IntegrationConfig integration_;
  std::vector<Column> values_;
  std::shared_ptr<const Analysis> analysis_;
  Analyser analyser_;
  std::size_t bins_, rows_;
  std::optional<CurveTable> table_;
  std::vector<std::vector<double>> maps_;
  std::vector<std::uint8_t> inside_;
  std::size_t next_ = 0, due_ = 0;
};

}  // namespace scatterd
