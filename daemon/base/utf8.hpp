#pragma once

#include <string>
#include <string_view>

namespace scatterd {

/// Whether `byte` is a UTF-8 continuation byte.
inline bool continues_letter(char byte) {
  return (byte & 0xC0) == 0x80;
}

/// The longest prefix of `text` that fits in `bytes` and splits no character.
inline std::string_view utf8_prefix(std::string_view text, std::size_t bytes) {
  while (bytes > 0 && bytes < text.size() && continues_letter(text[bytes])) --bytes;
  return text.substr(0, bytes);
}

/// Gives `text`, or if it is longer than `bytes`, its prefix followed by three dots.
inline std::string cut_short(std::string_view text, std::size_t bytes) {
  return std::string(utf8_prefix(text, bytes)) + (text.size() > bytes ? "..." : "");
}

/// The longest suffix of `text` that fits in `bytes` and splits no character.
inline std::string_view utf8_suffix(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  text.remove_prefix(text.size() - bytes);
  while (!text.empty() && continues_letter(text.front())) text.remove_prefix(1);
  return text;
}

}  // namespace scatterd
