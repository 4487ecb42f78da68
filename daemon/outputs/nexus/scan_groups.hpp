// The groups of a result file that hold a scan's maps and slices. It needs h5::lock() held.
#pragma once

#include "daemon/outputs/nexus/derived_datasets.hpp"

namespace scatterd {

/// Makes /entry/scan and, for a tomography, /entry/tomography. No dataset can be added once readers may have
/// the file open, so every series of a scan gets them, and they have no rows until it fills them.
void make_scan_groups(const Node& entry, const Config& config, const Series& series,
                      const ReductionInfo& description, DerivedDatasets& derived);

}  // namespace scatterd
