#pragma once

#include "daemon/formats/result_file.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// What a result file says of its series, beside the rows.
struct StoredSeries {
  /// Needs h5::lock() held. Throws InputError or h5::Error.
  explicit StoredSeries(hid_t file);

  /// Throws InputError, listing the others, if the file has no such integration.
  const PatternAxes& axes(const std::string& integration) const;

  std::string title, meta;
  double start_time = 0;
  Config config;              ///< Its paths mean nothing here.
  ReductionInfo description;  ///< It has no columns. The axes have the integrations' own configs.
  Dtype dtype = Dtype::int32;
  /// The published names of the arrays that each integration has for its frames.
  std::map<std::string, std::vector<std::string>> arrays;
  std::vector<std::string> value_names;  ///< These are all but the time and the monitor.
};

/// Reads adjacent rows of a result file as results of the series that `empty` names, in the columns of its
/// description. `states` are those of the rows from `first` on, and `id` is the one that the first gets. The
/// columns of the analysis are left as zeros. It needs h5::lock() held.
SeriesResults read_results(hid_t file, const StoredSeries& stored, SeriesResults empty, std::uint64_t first,
                           std::span<const FrameState> states, std::uint64_t id);

}  // namespace scatterd
