// The groups of a result file that hold derived results. Every function needs h5::lock() held.
#pragma once

#include "daemon/outputs/nexus/derived_datasets.hpp"

namespace scatterd {

/// Adds to /entry/events what a reader needs to make dense frames of them: their dtype, and the masked
/// pixels.
void describe_events(const Node& entry, const ReductionInfo& description, Dtype dtype,
                     DerivedDatasets& derived);

void make_images_group(const Node& entry, const ImagesConfig& config, Shape shape, DerivedDatasets& derived);

/// What NXxpcs says of a measurement, beside its results.
struct XpcsSetting {
  const ReductionInfo& description;
  std::string identifier;
  std::optional<double> frame_time, count_time;
  XpcsConfig config;  ///< Its static bins and its fit are recorded.
};

/// Makes /entry/xpcs, and returns its empty NXdata. The file must have /entry/start_time.
Node make_xpcs_group(const Node& entry, const XpcsSetting& setting);

/// Makes the datasets of the fits, if the setting has one, and of the hot pixels. They take the arrays of a
/// result whose group is "xpcs/data".
void make_xpcs_findings(const Node& entry, const XpcsSetting& setting, DerivedDatasets& derived);

void make_live_xpcs_group(const Node& entry, const XpcsSetting& setting, DerivedDatasets& derived,
                          DatasetTable& per_frame);

/// Gives g2, its errors or its lags the attributes of NXxpcs.
void mark_by_lag(const Node& dataset);

}  // namespace scatterd
