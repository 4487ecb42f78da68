#pragma once

#include <cstddef>

namespace scatterd {

/// The bytes that a series' name has in /entry/scan/series_names.
inline constexpr std::size_t stored_series_name_bytes = 256;

}  // namespace scatterd
