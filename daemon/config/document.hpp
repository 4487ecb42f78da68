// Parsing of hand-written JSON, and its validation against a schema.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace scatterd {

using Document = nlohmann::ordered_json;

/// Accepts comments (`//`, `/* */` and `#`) and a BOM. Throws InputError for broken JSON, naming the line and
/// the column, for a key that an object has twice in any letter case, and for deep nesting.
Document parse_document(std::string_view text);

/// Returns `document` with keys and enum values spelled as in `schema`, whole numbers as integers, and null
/// members taken out. Throws InputError naming the place of whatever breaks the schema. It knows the JSON
/// Schema keywords type, properties (no others are allowed), required, items, minItems, maxItems, enum,
/// minLength, maxLength, minimum, exclusiveMinimum and maximum.
Document conform(const Document& document, const Document& schema);

}  // namespace scatterd
