// One dataset out of the rows of several files. These need h5::lock() held.
#pragma once

#include "tools/scatter/merge/parts.hpp"

namespace scatterd {

/// Rows of a part, and where they go among all the rows.
struct Run {
  const Part* part;
  hsize_t from, to, rows;
};

struct Arrangement {
  std::vector<hsize_t> grid;  ///< {rows}, or {lines, rows of a line}; then no run leaves its line.
  std::vector<Run> runs;      ///< By `to`. All those of a part are moved equally far.
};

/// Makes a dataset like `path` of `model`: a virtual one, or for many runs a copy. Rows of no run are NaN, or
/// zero.
Node gather_rows(const Node& group, const std::string& name, const std::string& path, const Part& model,
                 const Arrangement& arrangement);

}  // namespace scatterd
