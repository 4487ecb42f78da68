// The datasets of a result file that hold the analysis of averages, and the backgrounds. Every function needs
// h5::lock() held.
#pragma once

#include "daemon/outputs/nexus/derived_datasets.hpp"

namespace scatterd {

/// Adds them for each integration, whose subentry and column groups must be there.
void make_analysis_datasets(const Node& entry, const Config& config, const ReductionInfo& description,
                            DerivedDatasets& derived);

}  // namespace scatterd
