#pragma once

#include "daemon/writer/product_columns.hpp"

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

  PatternGroup(const Node& entry, const PatternAxes& axes, const Setting& setting, Table& per_frame,
               ProductColumns& products);

  void put(const FrameResult& result, const PatternBlock& block);

 private:
  OutputConfig output_;
  std::array<Column*, pattern_arrays.size()> columns_{};  ///< Null for an array that is not written.
};

}  // namespace scatterd
