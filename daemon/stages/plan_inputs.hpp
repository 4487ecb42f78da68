#pragma once

#include <map>

#include "daemon/calibration/calibration.hpp"
#include "daemon/stages/device_data.hpp"
#include "scatterd/profile.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// Things on a device that are slow to make, by a checksum of what they were made from.
using PlanParts = std::map<std::uint64_t, std::shared_ptr<const void>>;

/// What the stages of a plan are made from, and what they make for each other meanwhile.
class PlanInputs {
 public:
  /// `earlier` are the parts of other plans on this device. `result_bytes` is the most that leaves the device
  /// at once.
  PlanInputs(const Config& config, const Device& device, const Calibration& calibration, Shape shape,
             std::size_t result_bytes, Profile& profile, PlanParts earlier);

  const Config& config;
  const Device& device;
  const Calibration& calibration;
  const Shape shape;
  const std::size_t result_bytes;
  Profile& profile;
  const std::vector<std::uint8_t> mask;  ///< It is 1 for each pixel that is left out.
  const std::uint64_t mask_checksum;
  PatternArrays sink_arrays = all_pattern_arrays;  ///< What the engine's own sink reads of a cake.
  /// A stage adds what the outputs should know of it, such as its axes.
  ReductionInfo description;
  PixelBuffers pixels;
  PlanParts parts;

  /// Fills in `pixels.corrections` at its first call, and gives what each pixel's signal is divided by.
  const std::vector<float>& prepare_corrections();

  /// Gives the part with this checksum from an earlier plan, or else calls `make`. The new plan keeps it.
  template <class Make>
  const auto& part(std::uint64_t checksum, Make make) {
    using Part = decltype(make());
    std::shared_ptr<const void>& kept = parts[checksum];
    if (const auto found = earlier_.find(checksum); found != earlier_.end()) kept = found->second;
    if (!kept) kept = std::make_shared<const Part>(make());
    return *static_cast<const Part*>(kept.get());
  }

  /// Copies `content` to the device, unless an earlier plan has done so. `stage` names the copy in the
  /// profile.
  Buffer upload(std::string_view stage, Bytes content);

 private:
  PlanParts earlier_;
  std::vector<float> normalization_;
};

}  // namespace scatterd
