#pragma once

#include "daemon/stages/curve_batch.hpp"

namespace scatterd {

/// Peak of kernels/fit/peaks.cl, which explains the fields. The parameters are the center, fwhm, area and
/// eta.
struct PeakPlan {
  std::array<double, 4> low, high;
  cl_uint first, last, failing, place, values, unused;
};

/// The peaks of an integration, by how many are fitted together. Each list has such clusters one after the
/// other.
using PeakClusters = std::map<std::uint32_t, std::vector<PeakPlan>>;

/// Joins the peaks whose ranges overlap. `places` says where each fit's numbers go. Throws InputError for a
/// range with too few bins, or a cluster with too many peaks.
PeakClusters cluster_peaks(const CurveInputs& inputs, const std::vector<cl_uint>& places);

}  // namespace scatterd
