#pragma once

#include "scatterd/config.hpp"
#include "scatterd/status.hpp"
#include "tools/scatter/files/file_series.hpp"
#include "tools/scatter/reduce/rank.hpp"

namespace scatterd {

struct ReduceOptions {
  std::vector<std::string> files;  ///< Files, folders or patterns, as `files_of_detectors` takes them.
  FileSeriesOptions reading;
  std::filesystem::path output;
  bool overwrite = false;    ///< An existing output is replaced, once the new one is written.
  std::string values;        ///< The path of a ValueTable, or empty.
  bool by_time = false;      ///< That table is joined to the frames by their times.
  std::string series;        ///< Empty to take the name from the files.
  std::optional<Rank> rank;  ///< Only this rank's share of the frames is reduced, into a shard of the output.
};

/// What has become of one detector's files, or of one joined pattern.
struct ReduceOutcome {
  SeriesStatus series;       ///< Its `file` is the one that was written.
  std::string speed;         ///< The text of Progress::summary. A joined pattern has none.
  std::string missing_rows;  ///< The text of Progress::missing_rows.
  std::string failure;       ///< Why the result is incomplete; empty if it is complete.
  std::vector<Profile::Summary> profile;
};

/// Runs files through the engine into one result file, with no sockets: the config's inputs, publish and
/// stats are not used. Each of several detectors and joined patterns has a file of the output's name, in a
/// folder of its own name beside it. It stops early once the process is `interrupted`. Throws if it cannot
/// start.
std::vector<ReduceOutcome> reduce_files(Config config, const ReduceOptions& options);

}  // namespace scatterd
