// What the stages that need only curves are made from, and what they get for each batch.
#pragma once

#include <functional>

#include "daemon/stages/device_batch.hpp"
#include "scatterd/patterns.hpp"

namespace scatterd {

/// Everything that such a stage may depend on. A result file has it too, so the stage runs alike on stored
/// curves.
struct CurveInputs {
  const Config& config;
  const PatternAxes& axes;           ///< Those of one integration, with its config.
  std::optional<double> wavelength;  ///< In metres.

  const IntegrationConfig& integration() const { return axes.config; }
  /// Gives the radial axis in another unit. Throws InputError, which starts with `user`, if that cannot be
  /// done.
  std::vector<double> radial_in(std::string_view unit, std::string_view user) const;
  /// Gives the bins [first, last) whose centres are in `range`, or all of them.
  std::array<std::uint32_t, 2> bins_in(const std::optional<std::array<double, 2>>& range) const;
};

/// The name of the column group that has an integration's curves less their background.
inline std::string subtracted_group(const std::string& integration) {
  return integration + "_subtracted";
}

/// Where the arrays of a curve lie. kernels/curves.cl explains the fields.
struct CurveLayout {
  cl_uint values_step, intensity, sigma;
  cl_uint sums_step, count, signal, variance;
  cl_uint bins, has_errors, shares_pixels;
};

/// The first three arguments of a kernel that reads curves.
struct CurvesOnDevice {
  const Buffer &values, &sums;
  CurveLayout layout;
};

/// The background that a series has taken from an earlier one, by the name of its integration.
using SeriesBackgrounds = std::map<std::string, std::shared_ptr<const StoredBackground>>;

/// The curves of some frames on the device, and the columns that are computed from them.
struct CurveBatch {
  Workspace& workspace;
  std::span<GroupOnDevice> groups;
  std::uint32_t count;
  /// Gives a frame's value by its index in the config's `values`, or NaN.
  std::function<double(std::size_t frame, std::size_t index)> value_of;
  const SeriesBackgrounds* backgrounds = nullptr;

  Queue& queue() const { return workspace.queue(); }
  ColumnPlace place(std::string_view group, std::string_view column) const {
    return place_in(groups, group, column);
  }
  /// Gives an integration's curves as they were measured.
  CurvesOnDevice measured(const IntegrationConfig& integration) const;
  /// Gives them less their background, if the integration has one.
  CurvesOnDevice curves(const IntegrationConfig& integration) const;
};

/// Builds a program of common.cl, curves.cl and the `source`, with further `options` for the compiler.
cl::Program build_for_curves(const Device& device, const std::string& source,
                             const std::string& options = "");

}  // namespace scatterd
