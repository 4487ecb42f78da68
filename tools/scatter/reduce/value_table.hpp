#pragma once

#include <unordered_map>

#include "scatterd/config.hpp"
#include "tools/scatter/reduce/text_table.hpp"

namespace scatterd {

/// Monitors and values from a table, for frames that come from files. Any thread may call `fill`.
class ValueTable {
 public:
  /// The columns `id` (or `frame`), `monitor`, `time` and the config's `values` must hold numbers. Any other
  /// column of numbers becomes a further value, whose name is added to the config. Without `id`, lines count
  /// from 0, unless they are joined `by_time`. `length` is that of the series. Throws InputError.
  ValueTable(const std::filesystem::path& path, Config& config, std::uint64_t length, bool by_time);

  bool has_monitor() const { return !monitors_.empty(); }

  /// Leaves the frame's own numbers where the table has none for it.
  void fill(Frame& frame) const;

 private:
  /// A column's numbers by row or, when they are joined by time, those that are not NaN with their times.
  struct Numbers {
    std::vector<double> values, times;

    bool empty() const { return values.empty(); }
    double at_time(double time) const;
  };

  void take_columns(TextTable& table, Config& config);
  void index_by_id(const TextTable& table, std::uint64_t length);
  void index_by_time(const TextTable& table);

  bool by_time_;
  Numbers ids_, monitors_, times_;
  std::vector<Numbers> values_;                          ///< One for each of the config's values.
  std::unordered_map<std::uint64_t, std::size_t> rows_;  ///< The row of each id.
};

}  // namespace scatterd
