#pragma once

#include <vector>

#include "tools/scatter/export/text_export.hpp"

namespace scatterd {

struct ColumnExport {
  std::string folder;
  std::vector<std::string> groups;  ///< If this is empty, all groups are exported.
};

/// Writes NAME_GROUP.csv for each column group, in the long form that docs/reference/export.md describes.
/// Returns a line that says what it did. Throws InputError, having written nothing, if a name is taken.
std::string export_columns(const std::filesystem::path& result, const ColumnExport& options,
                           const TextExportOptions& common);

}  // namespace scatterd
