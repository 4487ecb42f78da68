#pragma once

#include "tools/scatter/export/text_export.hpp"

namespace scatterd {

struct CurveExport {
  std::string xye, dat, csv;  ///< Each is the folder for that format, or empty if it is not wanted.
  std::string integration;    ///< This may be empty if the file has one curve.
  std::string unit;           ///< The radial unit to convert to, or empty for the file's.
  bool average = false;
};

/// Writes NAME_00000.xye and so on, by frame id, without the empty bins. Returns a line that says what it
/// did. Throws InputError, having written nothing, if a name is taken.
std::string export_curves(const std::filesystem::path& result, const CurveExport& options,
                          const TextExportOptions& common);

}  // namespace scatterd
