#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace scatterd {

std::string lowercase(std::string_view text);  ///< ASCII letters only.
std::string_view trimmed(std::string_view text);

inline bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

/// Throws InputError, naming `what`, unless `text` is all digits.
std::uint64_t whole_number(std::string_view text, std::string_view what);

/// Gives `text` with U+FFFD in place of the bytes that are not UTF-8.
std::string valid_utf8(std::string_view text);

/// Users' text for an error or a log line: in quotes, on one line, valid UTF-8, and cut if it is long.
std::string quoted_text(std::string_view text);

}  // namespace scatterd
