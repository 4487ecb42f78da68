#include "daemon/service/page/config_edit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "proto/json.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr const char* blanks = " \t\r\n";

/// A value in the text. In an object, `start` is where its key begins.
struct Piece {
  std::string key;
  std::size_t start = 0, begin = 0, end = 0;
  std::vector<Piece> inner;
};

/// Passes over blanks, comments, separators and a byte order mark.
std::size_t next_token(std::string_view text, std::size_t at) {
  while (at < text.size()) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("/*")) {
      at = text.find("*/", at + 2) + 2;
    } else if (rest.starts_with('#') || rest.starts_with("//")) {
      at = text.find_first_of("\r\n", at);
    } else if (std::string_view(" \t\r\n,:\xEF\xBB\xBF").find(text[at]) != std::string_view::npos) {
      ++at;
    } else {
      return at;
    }
  }
  throw InputError("the config ends too early");
}

Piece piece_at(std::string_view text, std::size_t begin) {
  Piece piece{.start = begin, .begin = begin};
  std::size_t at = begin + 1;
  if (text[begin] == '"') {
    while (text.at(at) != '"') at += text[at] == '\\' ? 2 : 1;
  } else if (text[begin] == '{' || text[begin] == '[') {
    for (at = next_token(text, at); text[at] != '}' && text[at] != ']';) {
      Piece inner = piece_at(text, at);
      if (text[begin] == '{') {
        const std::string key = parse_json(text.substr(at, inner.end - at), "a key");
        inner = piece_at(text, next_token(text, inner.end));
        inner.key = lowercase(trimmed(key));
        inner.start = at;
      }
      at = next_token(text, inner.end);
      piece.inner.push_back(std::move(inner));
    }
  } else {
    at = std::min(text.find_first_of(" \t\r\n,]}/#", begin), text.size()) - 1;
  }
  piece.end = at + 1;
  return piece;
}

/// Adds to an object or a list. If its last member begins a line, so does the new one, below any comment on
/// the last.
void append(std::string& text, const Piece& outer, const std::string& addition) {
  if (outer.inner.empty()) {
    text.insert(outer.begin + 1, addition);
    return;
  }
  const Piece& last = outer.inner.back();
  std::size_t line = text.find_last_not_of(" \t", last.start - 1);
  if (text[line] != '\n') {
    text.insert(last.end, ", " + addition);
    return;
  }
  if (text[line - 1] == '\r') --line;
  text.insert(text.find_last_not_of(blanks, outer.end - 2) + 1,
              text.substr(line, last.start - line) + addition);
  text.insert(last.end, ",");
}

/// Follows a place as far as the text has it, and says how many of its steps that were.
std::pair<Piece, std::size_t> followed(const std::string& text, const ConfigPlace& place) {
  Piece piece = piece_at(text, next_token(text, 0));
  std::size_t steps = 0;
  for (; steps < place.size(); ++steps) {
    const auto* key = std::get_if<std::string>(&place[steps]);
    const std::size_t index = key == nullptr
                                  ? std::get<std::size_t>(place[steps])
                                  : std::ranges::find(piece.inner, *key, &Piece::key) - piece.inner.begin();
    if (index >= piece.inner.size()) break;
    piece = Piece(std::move(piece.inner[index]));
  }
  return {std::move(piece), steps};
}

}  // namespace

std::string with_value(std::string text, const ConfigPlace& place, const std::string& value) {
  const auto [piece, steps] = followed(text, place);
  std::string nested = value;
  for (std::size_t step = place.size(); step-- > steps;) {
    const auto* key = std::get_if<std::string>(&place[step]);
    if (key == nullptr) throw InputError("the config's file lacks the list that is to be changed");
    nested = fmt::format("{{\"{}\": {}}}", *key, nested);
  }
  if (steps < place.size() && text[piece.begin] == '{') {
    append(text, piece, nested.substr(1, nested.size() - 2));
  } else {
    text.replace(piece.begin, piece.end - piece.begin, nested);
  }
  return text;
}

std::string with_item(std::string text, const ConfigPlace& place, const std::string& item) {
  const auto [piece, steps] = followed(text, place);
  const std::string former =
      steps < place.size() ? "null" : text.substr(piece.begin, piece.end - piece.begin);
  if (!former.starts_with('['))
    return with_value(std::move(text), place, "[" + (former == "null" ? "" : former + ", ") + item + "]");
  append(text, piece, item);
  return text;
}

}  // namespace scatterd
