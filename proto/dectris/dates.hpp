// Times as Unix seconds.
#pragma once

#include <optional>
#include <string>

namespace scatterd {

/// Reads RFC 3339 text such as "2023-10-03T17:47:49.434+02:00". One with no zone gives nothing, unless
/// it `may_be_local` time.
std::optional<double> parse_date(const std::string& text, bool may_be_local = false);

std::string format_date(double time);  ///< In UTC, cut to whole seconds.

}  // namespace scatterd
