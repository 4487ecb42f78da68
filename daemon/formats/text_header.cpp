#include "daemon/formats/text_header.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

TextHeader::TextHeader(std::string_view format, std::string_view text) : format_(format) {
  while (!text.empty()) {
    const std::string_view entry = text.substr(0, text.find_first_of(";\n}"));
    text.remove_prefix(std::min(text.size(), entry.size() + 1));
    if (const std::size_t equals = entry.find('='); equals != std::string_view::npos)
      entries_[lowercase(trimmed(entry.substr(0, equals)))] = lowercase(trimmed(entry.substr(equals + 1)));
  }
}

bool TextHeader::contains(std::string_view key) const {
  return entries_.contains(lowercase(key));
}

std::string_view TextHeader::text(std::string_view key) const {
  const auto entry = entries_.find(lowercase(key));
  return entry == entries_.end() ? std::string_view() : entry->second;
}

std::uint64_t TextHeader::number(std::string_view key, std::optional<std::uint64_t> fallback) const {
  if (!text(key).empty()) return whole_number(text(key), fmt::format("the {} header's {}", format_, key));
  if (!fallback) throw InputError("the {} header has no {}", format_, key);
  return *fallback;
}

std::optional<double> TextHeader::real(std::string_view key) const {
  std::string_view given = text(key);
  if (given.empty()) return std::nullopt;
  if (given.starts_with('+')) given.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(given.begin(), given.end(), value);
  if (error != std::errc() || end != given.end())
    throw InputError("the {} header's {} is no number: {}", format_, key, quoted_text(given));
  return value;
}

std::optional<std::string> TextHeader::entry(std::string_view key) const {
  if (contains(key)) return std::string(text(key));
  for (const std::string kind : {"counter", "motor"}) {
    std::istringstream names{std::string(text(kind + "_mne"))}, positions{std::string(text(kind + "_pos"))};
    for (std::string name, position; names >> name && positions >> position;) {
      if (name == lowercase(key)) return position;
    }
  }
  return std::nullopt;
}

void TextHeader::inherit(const TextHeader& general) {
  for (const auto& entry : general.entries_) {
    if (!entry.first.ends_with("size")) entries_.insert(entry);
  }
}

}  // namespace scatterd
