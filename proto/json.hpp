// JSON as senders write it, for the parsers and encoders. Every fault is an InputError.
#pragma once

#include <nlohmann/json.hpp>

#include "scatterd/messages.hpp"

namespace scatterd {

using Json = nlohmann::json;

/// Enforces the limits on size and nesting. NaN and Infinity, which Python writes, become null, and bytes
/// that are not UTF-8 become U+FFFD. `what` names the text in errors.
Json parse_json(std::string_view text, std::string_view what);
Json parse_json_object(Bytes part, std::string_view what);

std::string dumped(const Json& value);  ///< Gives the JSON on one line, as valid UTF-8.
std::string shown(const Json& value);   ///< Gives the JSON for an error text, cut if it is long.

/// Gives null if the key is absent or its value is null; the other two then throw.
const Json* member(const Json& object, const char* key);
const Json& required_member(const Json& object, const char* key);
const std::string& text_member(const Json& object, const char* key);

/// Reads a whole number from 0, even if it is written as 3.0.
std::uint64_t count_of(const Json& value, std::string_view what);

/// The two numbers of a `shape`, in the order in which they are written.
std::pair<std::uint64_t, std::uint64_t> dimensions_of(const Json& shape);

/// Reads the name of a series from a string or a whole number.
std::string series_name_of(const Json& value);

/// Sets `start.meta`, and `start.file` if `meta` names a file.
void set_meta(StartMessage& start, const Json& meta);

/// Gives the JSON from which `set_meta` would restore `start.meta` and `start.file`.
Json meta_of(const StartMessage& start);

}  // namespace scatterd
