#pragma once

#include "scatterd/config.hpp"
#include "scatterd/status.hpp"
#include "tools/scatter/files/file_series.hpp"
#include "tools/scatter/reduce/rank.hpp"

namespace scatterd {

struct ReduceOptions {
  std::vector<std::string> files;  ///< As `list_files` takes them.
  FileSeriesOptions reading;
  std::filesystem::path output;
  bool overwrite = false;    ///< An existing output is replaced, once the new one is written.
  std::string values;        ///< A ValueTable, or empty.
  std::string series;        ///< Empty to take the name from the files.
  std::optional<Rank> rank;  ///< Only its run of the frames is reduced, into a shard of the output.
};

struct Reduction {
  SeriesStatus series;       ///< With the file that was written.
  std::string speed;         ///< As Progress puts it.
  std::string missing_rows;  ///< The same.
  std::string failure;       ///< Why the result is not all that the files hold; empty if it is.
  std::vector<Profile::Summary> profile;
};

/// Runs files through the engine into one result file, with no sockets: the config's inputs, publish and
/// stats are not used. It stops early once the process is `interrupted`. Throws if it cannot start.
Reduction reduce_files(Config config, const ReduceOptions& options);

}  // namespace scatterd
