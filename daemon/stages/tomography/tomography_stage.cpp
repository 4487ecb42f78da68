// Makes room on the device for a scan's reconstruction, which the scan's accumulators run.
#include "daemon/stages/route.hpp"
#include "daemon/stages/scan/scan_rules.hpp"
#include "daemon/stages/tomography/back_projector.hpp"
#include "daemon/stages/tomography/tomography_axes.hpp"

namespace scatterd {
namespace {

/// It does nothing to a frame. As a step of the analysis, it tells the accumulators which device to use, both
/// in the daemon and for stored curves.
class RoomForSlices final : public Stage {
 public:
  explicit RoomForSlices(std::size_t bytes) : bytes_(bytes) {}

  StageMemory memory(std::size_t /*frames*/) const override { return {.shared = bytes_}; }

 private:
  std::size_t bytes_;
};

StageMaker analyse(const CurveInputs& inputs) {
  const TomographyConfig& config = inputs.config.tomography.value();
  if (config.integration != inputs.integration().name) return nullptr;
  // Only now are the bins of regions or of a given matrix known.
  check_scan_memory(inputs.config, inputs.axes.bins());
  const TomographyAxes axes(inputs.config);
  const std::size_t size = axes.translation.size(), angles = axes.rotation.size();
  return [bytes = BackProjector::memory(size, angles, inputs.axes.bins()).shared](const Device& device) {
    build_back_projection(device);
    return std::make_unique<RoomForSlices>(bytes);
  };
}

}  // namespace

constinit const StageType tomography_stage{
    .name = "tomography",
    .is_wanted = [](const Config& config) { return config.tomography.has_value(); },
    .needs = curves,
    .analyse = analyse};

}  // namespace scatterd
