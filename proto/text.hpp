#pragma once

#include <string>
#include <string_view>

namespace scatterd {

std::string lowercase(std::string_view text);  ///< ASCII letters only.
std::string_view trimmed(std::string_view text);

/// Users' text for an error or a log line: in quotes, on one line, valid UTF-8, and cut if it is long.
std::string quoted_text(std::string_view text);

}  // namespace scatterd
