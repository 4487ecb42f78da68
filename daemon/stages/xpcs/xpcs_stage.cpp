// Gives each frame's fill factor, and the series' live g2.
#include "daemon/calibration/bins.hpp"
#include "daemon/stages/route.hpp"
#include "daemon/stages/xpcs/live_g2.hpp"
#include "daemon/stages/xpcs/multi_tau.hpp"
#include "daemon/stages/xpcs/static_bins.hpp"

namespace scatterd {
namespace {

/// The fill factor is the share of the pixels outside the masks that are events.
class FillFactor final : public Stage {
 public:
  FillFactor(std::size_t usable_pixels, std::size_t correlators_bytes)
      : usable_pixels_(static_cast<double>(usable_pixels)), correlators_bytes_(correlators_bytes) {}

  /// The batches must leave room for the correlators, which are made later.
  StageMemory memory(std::size_t /*frames*/) const override { return {.shared = correlators_bytes_}; }

  void finish(const HostRows& rows) const override {
    const ColumnView fill_factor = rows.group(values_group).column("fill_factor");
    for (std::size_t row = 0; row < rows.entries.size(); ++row)
      HostRows::set(fill_factor, row, rows.entries[row].events / usable_pixels_);
  }

 private:
  double usable_pixels_;
  std::size_t correlators_bytes_;
};

std::unique_ptr<const Stage> make(PlanInputs& inputs, const std::shared_ptr<const void>& /*compiled*/) {
  const XpcsConfig& config = inputs.config.xpcs.value();
  inputs.description.regions = regions_for(config, inputs.calibration, inputs.shape, inputs.mask);
  cut_into_static_bins(inputs.description.regions, config, inputs.calibration.geometry, inputs.shape,
                       "xpcs.static_bins");
  const std::size_t bytes =
      correlator_bytes(config, inputs.description.regions, inputs.config.limits, inputs.device.info());
  return std::make_unique<FillFactor>(inputs.shape.pixels() - inputs.description.masked_pixels.size(),
                                      most_correlators * bytes);
}

}  // namespace

constinit const StageType xpcs_stage{
    .name = "xpcs",
    .is_wanted = [](const Config& config) { return config.xpcs.has_value(); },
    .needs = dense_frames | event_lists,
    .values = [](const Config&) { return std::vector{value_column("fill_factor")}; },
    .make = make,
    .accumulate = make_live_g2};

}  // namespace scatterd
