#pragma once

#include "tools/scatter/command.hpp"
#include "tools/scatter/export/columns.hpp"
#include "tools/scatter/export/curves.hpp"

namespace scatterd {

/// The options of `scatter export` for curves, columns and g2, as they are given.
struct TextArguments {
  std::string xye, dat, csv, fxye, atsas, nxcansas, g2;
  ColumnExport columns;
  std::string frames, lines, sectors, wavelength;
  std::uint64_t first = 0, every = 1;
  std::optional<std::uint64_t> last, average_of;
  std::optional<double> scale;
  bool average = false, series_average = false, group_averages = false, follow = false;
  CurveExport plain;  ///< This has the options that need no reading.

  std::vector<Argument> arguments();

  bool wants_curves() const { return !folders().empty(); }
  bool wants_any() const { return wants_curves() || !columns.folder.empty() || !g2.empty(); }

  /// Throws InputError for an option that the wanted formats would pass over.
  void check_all_are_used() const;

  /// These throw InputError for options that are wrong, or that contradict each other.
  TextExportOptions common(const std::string& name) const;
  CurveExport curves(std::uint64_t memory_mb) const;

 private:
  std::map<CurveFormat, std::string> folders() const;
  Pooling pooling() const;
  bool has_range() const { return first > 0 || last || every > 1; }
};

}  // namespace scatterd
