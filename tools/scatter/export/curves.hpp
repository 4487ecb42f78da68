#pragma once

#include <map>

#include "tools/scatter/export/curve_choice.hpp"

namespace scatterd {

struct CurveExport {
  std::map<CurveFormat, std::string> folders;  ///< This has the folder of each format that is wanted.
  std::string integration;                     ///< This may be empty if the file has one curve.
  Pooling pooling;
  std::optional<NumberChoice> sectors;  ///< With this, the integration is a cake.

  std::string unit;  ///< The radial unit to convert to, or empty for the format's or the file's.
  std::optional<double> angstroms;  ///< Angles are to be given for this wavelength.
  bool rising = false;

  std::string background;  ///< This is a result file to subtract, or empty.
  double scale = 1;
  bool subtracted = false;  ///< Take the curves from which the daemon subtracted its background.

  bool header_values = false;
  std::string temperature;  ///< This names the value that is the temperature in kelvin, or is empty.

  bool one_file = false;
  std::uint64_t memory_mb = 0;  ///< The curves of one file may take so much.
};

/// Writes NAME_00000.xye and so on, as docs/reference/export.md describes. Returns lines that say what it
/// did. Throws InputError, having written nothing, if a name is taken.
std::string export_curves(const std::filesystem::path& result, const CurveExport& options,
                          const TextExportOptions& common);

/// Exports each frame of a growing file when it is done, until the series closes or the process is
/// `interrupted`, and prints what it did. If the writer dies, it exports what is there and throws InputError.
void follow_curves(const std::filesystem::path& result, const CurveExport& options,
                   const TextExportOptions& common);

}  // namespace scatterd
