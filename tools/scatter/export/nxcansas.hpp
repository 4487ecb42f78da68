#pragma once

#include "tools/scatter/export/curve_formats.hpp"

namespace scatterd {

/// Writes a new NXcanSAS file with an entry for each curve. The axis must be q.
void write_nxcansas(const std::filesystem::path& path, const CurveHeading& heading, const CurveAxis& axis,
                    std::span<const LabelledCurve> curves);

}  // namespace scatterd
