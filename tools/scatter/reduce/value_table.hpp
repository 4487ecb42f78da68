#pragma once

#include <filesystem>
#include <unordered_map>

#include "scatterd/messages.hpp"

namespace scatterd {

/// Monitors and values for frames that come from files: a table with a line of names, and then a line for
/// each frame.
class ValueTable {
 public:
  /// Columns are `id`, `monitor`, `time` and `names`, between commas, semicolons, tabs or blanks. Without
  /// `id`, lines count from 0. Throws InputError naming the line.
  ValueTable(const std::filesystem::path& path, const std::vector<std::string>& names);

  bool has_monitor() const { return has_monitor_; }

  /// Leaves the frame as it is if the table has no line for it.
  void fill(Frame& frame) const;

 private:
  struct FrameValues {
    double monitor = no_value, time = no_value;
    std::vector<double> values;
  };

  std::unordered_map<std::uint64_t, FrameValues> rows_;
  bool has_monitor_ = false;
};

}  // namespace scatterd
