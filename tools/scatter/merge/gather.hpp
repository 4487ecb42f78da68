// Makes one dataset from the rows of several files. The caller must hold h5::lock().
#pragma once

#include "tools/scatter/merge/parts.hpp"

namespace scatterd {

/// A run of consecutive rows, which starts at `from` in a part and at `to` in the merged dataset.
struct PlacedRows {
  const PartFile* part;
  hsize_t from, to, rows;
};

struct RowLayout {
  /// This is {rows}, or {lines, rows of a line} for a stack. No run crosses the end of a line.
  std::vector<hsize_t> grid;
  /// These are sorted by `to`. All runs of one part have the same difference between `from` and `to`.
  std::vector<PlacedRows> runs;
};

/// Makes a dataset with the type and the row shape that `path` has in `model`. It is virtual, unless there
/// are so many runs that a copy is better. Rows that no run covers are NaN, or zero if the type has no NaN.
Node gather_rows(const Node& group, const std::string& name, const std::string& path, const PartFile& model,
                 const RowLayout& arrangement);

}  // namespace scatterd
