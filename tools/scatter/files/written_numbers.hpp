// Numbers and times as people and their programs write them.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "proto/dectris/dates.hpp"

namespace scatterd {

/// Gives nothing unless all of `text` is a number with a decimal point, or with none.
inline std::optional<double> plain_number(std::string_view text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

/// Gives the Unix seconds of a text like "2026-03-01 14:05:09.25". Without a zone it is local time.
inline std::optional<double> written_date(std::string text) {
  constexpr std::size_t day_letters = 10;
  if (text.size() <= day_letters || text[4] != '-') return std::nullopt;
  text[day_letters] = 'T';
  std::ranges::replace(text, 'z', 'Z');
  return parse_date(text, true);
}

}  // namespace scatterd
