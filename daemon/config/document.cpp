#include "daemon/config/document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t longest_text = std::size_t{1} << 20;
constexpr std::size_t deepest = 32;
constexpr std::size_t most_members = 1024;

/// Where the string that opens at `at` ends.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\') ++at;
  }
  return at;
}

/// Replaces `#` and `//` comments with blanks, so that errors keep their lines and columns. The parser itself
/// does not know `#`.
std::string without_hash_comments(std::string text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      at = end_of_string(text, at);
    } else if (text.compare(at, 2, "/*") == 0) {
      at = std::min(text.find("*/", at + 2), text.size()) + 1;
    } else if (text[at] == '#' || text.compare(at, 2, "//") == 0) {
      for (; at < text.size() && text[at] != '\n'; ++at) text[at] = ' ';
    }
  }
  return text;
}

std::string member_place(const std::string& place, const std::string& key) {
  return place.empty() ? key : place + "." + key;
}

std::string shown_place(const std::string& place) {
  return place.empty() ? "the config" : place;
}

/// A parser callback that rejects what the parser would accept: repeated keys, and too much depth or size.
class StructureCheck {
 public:
  bool operator()(int /*depth*/, Document::parse_event_t event, const Document& parsed) {
    using Event = Document::parse_event_t;
    if (event == Event::key) {
      add_key(parsed);
    } else if (event == Event::object_end || event == Event::array_end) {
      levels_.pop_back();
    } else {
      if (!levels_.empty() && ++levels_.back().members > most_members) {
        throw InputError("{} has more than {} entries", place(), most_members);
      }
      if (event != Event::value) levels_.emplace_back();
      if (levels_.size() > deepest) throw InputError("the config is nested deeper than {} levels", deepest);
    }
    return true;
  }

 private:
  struct Level {
    std::set<std::string> keys;
    std::string last_key;
    std::size_t members = 0;
  };

  void add_key(const std::string& key) {
    if (!levels_.back().keys.insert(lowercase(trimmed(key))).second) {
      throw InputError("{} has the key {} twice", place(), quoted_text(key));
    }
    const std::string quoted = quoted_text(key);
    levels_.back().last_key = quoted.substr(1, quoted.size() - 2);
  }

  /// The path of the innermost open object or list, for messages.
  std::string place() const {
    std::string path;
    for (std::size_t i = 0; i + 1 < levels_.size(); ++i) {
      const Level& level = levels_[i];
      path = level.keys.empty() ? fmt::format("{}[{}]", path, level.members - 1)
                                : member_place(path, level.last_key);
    }
    return shown_place(path);
  }

  std::vector<Level> levels_;
};

/// The parser's message without its error code, and without the raw bytes that it read last.
std::string plain_reason(const Document::exception& error) {
  std::string reason = error.what();
  reason.erase(0, reason.find("] ") + 2);
  if (reason.starts_with("parse error ")) reason.erase(0, reason.find("at "));
  reason.erase(std::min({reason.find("; last read"), reason.size(), std::size_t{300}}));
  return reason;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t swapped = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({swapped, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// The edit distance divided by the longer word's length. It is halved if one word begins or ends the other,
/// as "timeout" does "timeout_ms".
double spelling_distance(std::string_view a, std::string_view b) {
  if (a.size() < b.size()) std::swap(a, b);
  const double share = static_cast<double>(edit_distance(a, b)) / static_cast<double>(a.size());
  return b.size() >= 3 && (a.starts_with(b) || a.ends_with(b)) ? share / 2 : share;
}

[[noreturn]] void refuse_key(const std::string& key, const Document& properties, const std::string& place) {
  std::vector<std::string> known;
  for (const auto& item : properties.items()) {
    if (!item.key().starts_with('$')) known.push_back(item.key());
  }
  const std::string typed = lowercase(key.substr(0, 100));
  const auto nearest = std::ranges::min_element(
      known, {}, [&](const std::string& name) { return spelling_distance(typed, name); });
  throw InputError("{} has the unknown key {}; the nearest known key is \"{}\" (known here: {})",
                   shown_place(place), quoted_text(key), *nearest, fmt::join(known, ", "));
}

[[noreturn]] void refuse(const Document& value, const std::string& place, std::string_view wanted) {
  std::string shown = value.is_object() ? "an object" : fmt::format("a list of {}", value.size());
  if (value.is_primitive()) shown = value.is_string() ? quoted_text(value.get<std::string>()) : value.dump();
  throw InputError("{} must be {}, not {}", shown_place(place), wanted, shown);
}

Document conform_at(const Document& value, const Document& schema, const std::string& place);

Document conform_object(const Document& value, const Document& schema, const std::string& place) {
  if (!value.is_object()) refuse(value, place, "an object in { }");
  const Document& properties = schema.at("properties");
  Document result = Document::object();
  for (const auto& item : value.items()) {
    const std::string key = lowercase(trimmed(item.key()));
    if (!properties.contains(key)) refuse_key(item.key(), properties, place);
    if (item.value().is_null()) continue;
    result[key] = conform_at(item.value(), properties[key], member_place(place, key));
  }
  for (const std::string key : schema.value("required", Document::array())) {
    if (!result.contains(key)) throw InputError("{} needs the key \"{}\"", shown_place(place), key);
  }
  return result;
}

Document conform_list(const Document& value, const Document& schema, const std::string& place) {
  if (!value.is_array()) refuse(value, place, "a list in [ ]");
  const std::size_t least = schema.value("minItems", std::size_t{0});
  const std::size_t most = schema.value("maxItems", most_members);
  if (value.size() < least || value.size() > most) {
    refuse(value, place,
           fmt::format("a list of {}{}", least == most ? "" : fmt::format("{} to ", least), most));
  }
  Document result = Document::array();
  for (const Document& item : value) {
    result.push_back(conform_at(item, schema.at("items"), fmt::format("{}[{}]", place, result.size())));
  }
  return result;
}

Document conform_text(const Document& value, const Document& schema, const std::string& place) {
  if (!value.is_string()) refuse(value, place, "text in double quotes");
  const auto& text = value.get_ref<const std::string&>();
  if (schema.contains("enum")) {
    const std::vector<std::string> choices = schema["enum"];
    const auto found = std::ranges::find(choices, lowercase(trimmed(text)));
    if (found == choices.end()) refuse(value, place, fmt::format("one of {}", fmt::join(choices, ", ")));
    return *found;
  }
  const bool has_lines = schema.value("format", "") == "expression";
  if (!has_lines && std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7F; })) {
    refuse(value, place, "free of control characters (a backslash starts an escape)");
  }
  if (text.size() < schema.value("minLength", std::size_t{0}))
    throw InputError("{} must not be empty", place);
  if (const std::size_t most = schema.value("maxLength", std::size_t{4096}); text.size() > most) {
    refuse(value, place, fmt::format("at most {} bytes long", most));
  }
  return value;
}

Document conform_number(const Document& value, const Document& schema, const std::string& place) {
  const bool whole = schema.at("type") == "integer";
  if (!value.is_number()) refuse(value, place, whole ? "a whole number" : "a number");
  const double number = value;
  if (whole && number != std::floor(number)) refuse(value, place, "a whole number");
  const auto require = [&](const char* keyword, std::string_view words, auto holds) {
    if (schema.contains(keyword) && !holds(number, schema[keyword].get<double>())) {
      refuse(value, place, fmt::format("{} {}", words, schema[keyword].dump()));
    }
  };
  require("minimum", "at least", std::greater_equal());
  require("exclusiveMinimum", "above", std::greater());
  require("maximum", "at most", std::less_equal());
  return whole ? Document(std::llround(number)) : value;
}

/// Of the types that a schema allows, this gives the value's own, or else the first.
std::string type_for(const Document& value, const Document& types) {
  if (types.is_string()) return types;
  return std::ranges::count(types, Document(value.type_name())) > 0 ? value.type_name()
                                                                    : types.front().get<std::string>();
}

Document conform_at(const Document& value, const Document& schema, const std::string& place) {
  const std::string type = type_for(value, schema.at("type"));
  if (type == "object") return conform_object(value, schema, place);
  if (type == "array") return conform_list(value, schema, place);
  if (type == "string") return conform_text(value, schema, place);
  if (type != "boolean") return conform_number(value, schema, place);
  if (!value.is_boolean()) refuse(value, place, "true or false");
  return value;
}

}  // namespace

Document parse_document(std::string_view text) {
  if (text.size() > longest_text) throw InputError("the config is longer than {} bytes", longest_text);
  try {
    return Document::parse(without_hash_comments(std::string(text)), StructureCheck(), true, true);
  } catch (const Document::exception& error) {
    throw InputError("broken JSON: {}", plain_reason(error));
  }
}

Document conform(const Document& document, const Document& schema) {
  return conform_at(document, schema, "");
}

}  // namespace scatterd
