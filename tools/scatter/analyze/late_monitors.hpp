#pragma once

#include "scatterd/sink.hpp"
#include "tools/scatter/reduce/value_table.hpp"

namespace scatterd {

/// Gives stored frames the values and monitors of a table, and scales their curves to match.
class LateMonitors {
 public:
  explicit LateMonitors(ValueTable table) : table_(std::move(table)) {}

  /// This also counts the frames whose monitor is bad afterwards.
  void apply(SeriesResults& results);

 private:
  /// What an integration's bins are divided by for a monitor of 1, and the pixels for which that holds.
  struct UnitNormalization {
    std::vector<float> normalization, count;
  };

  void learn_from(const SeriesResults& results);
  bool restore(const SeriesResults& results, std::size_t row) const;

  ValueTable table_;
  std::map<std::string, UnitNormalization> unit_normalizations_;
};

}  // namespace scatterd
