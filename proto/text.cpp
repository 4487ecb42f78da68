#include "proto/text.hpp"

#include <unicode/unistr.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "scatterd/errors.hpp"

namespace scatterd {

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n\f\v";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::uint64_t whole_number(std::string_view text, std::string_view what) {
  std::uint64_t number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || stop != text.data() + text.size()) {
    throw InputError("{} is {}, not a whole number", what, quoted_text(text));
  }
  return number;
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  icu::UnicodeString::fromUTF8(text).toUTF8String(valid);
  return valid;
}

std::string quoted_text(std::string_view text) {
  constexpr std::size_t longest = 200;
  return nlohmann::json(valid_utf8(text.substr(0, longest)) + (text.size() > longest ? "..." : "")).dump();
}

}  // namespace scatterd
