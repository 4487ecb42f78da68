#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace scatterd {

struct CurveExport {
  std::string xye, dat, csv;  ///< A folder for each format that is wanted.
  std::string integration;    ///< May be empty if the file has one curve.
  std::string name;           ///< What the files' names start with; by default the result file's.
  std::uint64_t first = 0, every = 1;
  std::optional<std::uint64_t> last;  ///< The first frame not to take.
  bool average = false;
};

/// Writes NAME_00000.xye and so on, by frame id, without the empty bins. Returns a line that says what it
/// did. Throws InputError, having written nothing, if a name is taken.
std::string export_curves(const std::filesystem::path& result, const CurveExport& options);

}  // namespace scatterd
