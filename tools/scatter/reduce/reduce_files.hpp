#pragma once

#include "scatterd/config.hpp"
#include "scatterd/status.hpp"
#include "tools/scatter/files/file_series.hpp"
#include "tools/scatter/reduce/rank.hpp"

namespace scatterd {

struct ReduceOptions {
  std::vector<std::string> files;  ///< Files, folders or patterns, as `list_files` takes them.
  FileSeriesOptions reading;
  std::filesystem::path output;
  bool overwrite = false;    ///< An existing output is replaced, once the new one is written.
  std::string values;        ///< The path of a ValueTable, or empty.
  bool by_time = false;      ///< That table is joined to the frames by their times.
  std::string series;        ///< Empty to take the name from the files.
  std::optional<Rank> rank;  ///< Only this rank's share of the frames is reduced, into a shard of the output.
};

struct ReduceOutcome {
  SeriesStatus series;       ///< Its `file` is the one that was written.
  std::string speed;         ///< The text of Progress::summary.
  std::string missing_rows;  ///< The text of Progress::missing_rows.
  std::string failure;       ///< Why the result is incomplete; empty if it is complete.
  std::vector<Profile::Summary> profile;
};

/// Runs files through the engine into one result file, with no sockets: the config's inputs, publish and
/// stats are not used. It stops early once the process is `interrupted`. Throws if it cannot start.
ReduceOutcome reduce_files(Config config, const ReduceOptions& options);

}  // namespace scatterd
