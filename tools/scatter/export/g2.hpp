#pragma once

#include "tools/scatter/export/text_export.hpp"

namespace scatterd {

/// Writes the g2 of a result file, or of the output of `scatter correlate`: NAME_g2_001.dat for each region,
/// NAME_g2.csv with all of them, and NAME_g2_fit.csv if the file has fits. Returns a line that says what it
/// did. Throws InputError, having written nothing, if a name is taken.
std::string export_g2(const std::filesystem::path& path, const std::filesystem::path& folder,
                      const TextExportOptions& common);

}  // namespace scatterd
