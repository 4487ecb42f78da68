#include "proto/json.hpp"

#include <simdjson.h>

#include <cmath>

#include "proto/limits.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// The length of the NaN or Infinity at the start of `text`, or 0.
std::size_t non_finite_length(std::string_view text) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (text.starts_with(word)) return word.size();
  }
  return 0;
}

/// Checks the nesting, and gives a copy with null for NaN and Infinity and with valid UTF-8. Gives nothing if
/// the text is ASCII and can be parsed as it is.
std::optional<std::string> checked_and_repaired(std::string_view text, std::string_view what) {
  std::string repaired;
  std::size_t copied = 0, depth = 0;
  bool in_string = false, ascii = true;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    ascii &= static_cast<unsigned char>(c) < 0x80;
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      if (++depth > max_nesting)
        throw InputError("{} is nested past the limit of {} levels", what, max_nesting);
    } else if (c == ']' || c == '}') {
      if (depth > 0) --depth;
    } else if (const std::size_t length =
                   c == 'N' || c == 'I' || c == '-' ? non_finite_length(text.substr(i)) : 0) {
      repaired.append(text.substr(copied, i - copied)).append("null");
      copied = i + length;
      i = copied - 1;
    }
  }
  if (ascii && copied == 0) return std::nullopt;
  return valid_utf8(repaired.append(text.substr(copied)));
}

Json converted(simdjson::dom::element element) {
  using Type = simdjson::dom::element_type;
  switch (element.type()) {
    case Type::OBJECT: {
      Json::object_t object;
      for (const auto [key, value] : simdjson::dom::object(element)) {
        object.insert_or_assign(std::string(key), converted(value));
      }
      return object;
    }
    case Type::ARRAY: {
      const simdjson::dom::array items(element);
      Json::array_t array;
      array.reserve(items.size());
      for (const simdjson::dom::element item : items) array.push_back(converted(item));
      return array;
    }
    case Type::STRING:
      return std::string_view(element);
    case Type::INT64:
    case Type::UINT64:
      return element.is_uint64() ? Json(std::uint64_t(element)) : Json(std::int64_t(element));
    case Type::DOUBLE:
      return double(element);
    case Type::BOOL:
      return bool(element);
    default:
      return nullptr;
  }
}

/// Every frame has a header. With nlohmann's parser alone, the `small` benchmark takes a fifth longer, so
/// simdjson reads the usual ones. It gets only short texts, since each thread keeps buffers for the longest,
/// and it leaves any text that it refuses to the other parser.
std::optional<Json> parse_quickly(std::string_view text) {
  constexpr std::size_t longest = std::size_t{64} << 10;
  thread_local simdjson::dom::parser parser(longest);
  if (parser.capacity() == 0 && parser.allocate(longest, max_nesting) != simdjson::SUCCESS)
    return std::nullopt;
  simdjson::dom::element root;
  if (text.empty() || text.size() > longest) return std::nullopt;
  if (parser.parse(text.data(), text.size()).get(root) != simdjson::SUCCESS) return std::nullopt;
  return converted(root);
}

}  // namespace

Json parse_json(std::string_view text, std::string_view what) {
  if (text.size() > max_header_bytes) {
    throw InputError("{} has {} bytes, past the limit of {}", what, text.size(), max_header_bytes);
  }
  if (std::optional<Json> value = parse_quickly(text)) return *std::move(value);
  const std::optional<std::string> repaired = checked_and_repaired(text, what);
  try {
    return Json::parse(repaired ? std::string_view(*repaired) : text);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    throw InputError("{} is not valid JSON: {}", what, quoted_text(cause.substr(cause.find(' ') + 1)));
  }
}

Json parse_json_object(Bytes part, std::string_view what) {
  Json value = parse_json(text_of(part), what);
  if (!value.is_object()) throw InputError("{} is not a JSON object: {}", what, shown(value));
  return value;
}

std::string dumped(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string shown(const Json& value) {
  constexpr std::size_t longest = 80;
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

const Json* member(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const Json& required_member(const Json& object, const char* key) {
  const Json* value = member(object, key);
  if (value == nullptr) throw InputError("the message has no \"{}\"", key);
  return *value;
}

const std::string& text_member(const Json& object, const char* key) {
  const Json& value = required_member(object, key);
  if (!value.is_string()) throw InputError("\"{}\" must be text, not {}", key, shown(value));
  return value.get_ref<const std::string&>();
}

std::uint64_t count_of(const Json& value, std::string_view what) {
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (value.is_number()) {
    const double number = value.get<double>();
    if (number >= 0 && number <= 0x1p53 && number == std::floor(number)) {
      return static_cast<std::uint64_t>(number);
    }
  }
  throw InputError("{} must be a whole number from 0, not {}", what, shown(value));
}

std::pair<std::uint64_t, std::uint64_t> dimensions_of(const Json& shape) {
  if (!shape.is_array() || shape.size() != 2) {
    throw InputError("\"shape\" must be a list of two numbers, not {}", shown(shape));
  }
  return {count_of(shape[0], "a side of \"shape\""), count_of(shape[1], "a side of \"shape\"")};
}

std::string series_name_of(const Json& value) {
  if (value.is_number_integer()) return value.dump();
  if (!value.is_string()) throw InputError("the series' name must be text, not {}", shown(value));
  const auto& name = value.get_ref<const std::string&>();
  if (name.empty()) throw InputError("the series' name is empty");
  if (name.size() > max_series_name_bytes) {
    throw InputError("the series' name has {} bytes, past the limit of {}", name.size(),
                     max_series_name_bytes);
  }
  return name;
}

void set_meta(StartMessage& start, const Json& meta) {
  start.meta = dumped(meta);
  const Json* file = member(meta, "file");
  if (file == nullptr) return;
  if (file->is_string()) {
    start.file = file->get<std::string>();
  } else {
    start.warnings.push_back(fmt::format("meta.file is not used: it must be text, not {}", shown(*file)));
  }
}

Json meta_of(const StartMessage& start) {
  Json meta = parse_json(start.meta, "meta");
  if (start.file.empty()) return meta;
  if (!meta.is_null() && !meta.is_object()) throw InputError("meta must be a JSON object to name a file");
  meta["file"] = start.file;
  return meta;
}

}  // namespace scatterd
