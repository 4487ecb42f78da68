// Changes one place in the text of a config, and leaves every other byte as it is, with the comments and the
// layout. The text must be one that `parse_document` accepts.
#pragma once

#include <string>
#include <variant>
#include <vector>

namespace scatterd {

/// Keys and list indices, from the top of a config. Keys match in any letter case.
using ConfigPlace = std::vector<std::variant<std::string, std::size_t>>;

/// Sets the value at `place` to the JSON text `value`. Absent keys are added. Throws InputError for an index
/// that its list lacks.
std::string with_value(std::string text, const ConfigPlace& place, const std::string& value);

/// Adds the JSON text `item` to the list at `place`. An absent list is made, and a single value becomes the
/// first item of one.
std::string with_item(std::string text, const ConfigPlace& place, const std::string& item);

}  // namespace scatterd
