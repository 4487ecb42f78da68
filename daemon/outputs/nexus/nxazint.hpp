#pragma once

#include "daemon/outputs/nexus/derived_datasets.hpp"

namespace scatterd {

/// What NXazint says of how the patterns were made.
struct AzintSetting {
  const Config& config;
  std::optional<double> wavelength;
  bool monitor_applied, has_geometry;
};

/// Makes /entry/NAME, the NXazint1d or NXazint2d subentry of one integration, with the datasets of its
/// averages. If any of its `columns` is written, it gets an NXdata group with the axes for them. Needs
/// h5::lock() held.
void make_azint_subentry(const Node& entry, const PatternAxes& axes, const ColumnGroup& columns,
                         const AzintSetting& setting, DerivedDatasets& derived);

}  // namespace scatterd
