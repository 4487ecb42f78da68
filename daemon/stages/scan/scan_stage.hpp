#pragma once

#include "daemon/stages/accumulator.hpp"

namespace scatterd {

/// The bytes that a series' name has in /entry/scan/series_names.
inline constexpr std::size_t stored_series_name_bytes = 256;

/// Tells the scans that a series has opened. Accumulators are made only for a series with a done frame, but
/// where lines go by their order, one that has lost all its frames must take its line too.
void note_series_for_scan(LastingState& lasting, const std::shared_ptr<const Series>& series);

}  // namespace scatterd
