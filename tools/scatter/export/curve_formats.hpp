// Writes curves in the formats of other programs. Every file is new, and appears whole or not at all.
#pragma once

#include "tools/scatter/export/curve_axis.hpp"

namespace scatterd {

enum class CurveFormat : std::uint8_t { xye, dat, csv, fxye, atsas, nxcansas };

/// One curve with all that a header says of it. Users' text in its notes is quoted already.
struct LabelledCurve {
  std::string label;               ///< This is its part of a file's name, such as 00012 or average.
  std::vector<std::string> notes;  ///< These lines say which frames it has, and what was done to them.
  NamedValues values;
  std::optional<double> kelvins;
  Curve curve;

  /// Gives the bins of the axis that are not empty in this curve.
  std::vector<std::size_t> filled_bins(const CurveAxis& axis) const;
};

/// What all curves of an export have in common.
struct CurveHeading {
  std::string series, integration, intensity_units;
  bool dat_has_values = false;

  std::string title() const;
};

/// Writes one curve, without its empty bins.
void write_curve(const std::filesystem::path& path, CurveFormat format, const CurveHeading& heading,
                 const CurveAxis& axis, const LabelledCurve& curve);

/// Writes the curves into one file: as the columns of a table, the banks of an FXYE file, or the entries of
/// an NXcanSAS file.
void write_curves_together(const std::filesystem::path& path, CurveFormat format, const CurveHeading& heading,
                           const CurveAxis& axis, std::span<const LabelledCurve> curves);

}  // namespace scatterd
