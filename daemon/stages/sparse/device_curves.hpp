// The matrices by pixel of a plan on the device; see kernels/sparse/curves.cl.
#pragma once

#include <optional>

#include "daemon/stages/plan_inputs.hpp"

namespace scatterd {

/// One integration, as the kernels read it.
struct DeviceCurve {
  std::uint64_t first_word = 0;  ///< Of its matrix among the records.
  std::uint32_t width = 0;
  std::uint32_t first_bin = 0, bins = 0;
  std::uint32_t has_errors = 0;
  float least_variance = 0, empty = 0;
};

/// The integrations of a config, in its order.
struct DeviceCurves {
  /// A bin has four sums of nine digits.
  static constexpr std::size_t bin_bytes = sizeof(std::int64_t) * 4 * 9;

  std::vector<DeviceCurve> each;
  std::uint32_t bins = 0;  ///< Of all curves together.
  Buffer table;            ///< Holds `each`.
  Buffer records, totals;

  std::uint32_t count() const { return to_u32(each.size()); }
  /// The size of one frame's sums, and of the totals.
  std::size_t sum_bytes() const { return bins * bin_bytes; }
};

/// Builds them, or takes them from an earlier plan. `program` has the kernels of kernels/sparse/. It gives
/// nothing if a matrix is too wide to be stored by pixel, or if they have too many bins or bytes together.
const std::optional<DeviceCurves>& device_curves(PlanInputs& inputs, const cl::Program& program);

}  // namespace scatterd
