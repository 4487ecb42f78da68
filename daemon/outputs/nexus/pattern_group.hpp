#pragma once

#include "daemon/outputs/nexus/derived_datasets.hpp"

namespace scatterd {

/// /entry/NAME: the NXazint1d or NXazint2d subentry of one integration.
class PatternGroup {
 public:
  struct Setting {
    const Config& config;
    std::optional<double> wavelength;
    bool monitor_applied, has_geometry;
    std::optional<std::uint64_t> frames;  ///< As announced; keeps the chunks of a short series small.
  };

  PatternGroup(const Node& entry, const PatternAxes& axes, const Setting& setting, DatasetTable& per_frame,
               DerivedDatasets& derived);

  void put(const ReducedFrame& result, const PatternBlock& block);

 private:
  OutputConfig output_;
  std::array<PagedDataset*, pattern_arrays.size()> columns_{};  ///< Null for an array that is not written.
};

}  // namespace scatterd
