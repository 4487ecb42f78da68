#include "tools/scatter/init/commented_config.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "daemon/config/reading.hpp"

namespace scatterd {
namespace {

using Section = nlohmann::ordered_json;

constexpr std::size_t line_width = 100;

std::string comment(const std::string& description, const std::string& indent) {
  std::string text, line;
  std::istringstream words(description);
  for (std::string word; words >> word; line += " " + word) {
    if (!line.empty() && line.size() + word.size() < line_width) continue;
    if (!line.empty()) text += line + "\n";
    line = indent + "//";
  }
  return line.empty() ? text : text + line + "\n";
}

class Writer {
 public:
  std::string written(const Section& value, const Document& schema, const std::string& indent) {
    if (value.is_primitive() || value.empty()) return value.dump();
    const bool is_one_line = value.is_array() && std::ranges::all_of(value, &Section::is_primitive);
    const std::string inner = indent + "  ";
    std::string text;
    for (const auto& item : value.items()) {
      if (is_one_line) {
        text += (text.empty() ? "" : ", ") + item.value().dump();
        continue;
      }
      text += text.empty() ? "\n" : indent.empty() ? ",\n\n" : ",\n";
      const Document& own = value.is_array() ? schema.at("items") : schema.at("properties").at(item.key());
      if (value.is_object() && described_.insert(&own).second) text += comment(own.at("description"), inner);
      text += inner + (value.is_object() ? Section(item.key()).dump() + ": " : "");
      text += written(item.value(), own, inner);
    }
    if (!is_one_line) text += "\n" + indent;
    return value.is_array() ? "[" + text + "]" : "{" + text + "}";
  }

 private:
  std::set<const Document*> described_;  ///< The items of a list have their keys described only once.
};

}  // namespace

std::string commented_config(const Section& config) {
  return Writer().written(config, config_schema(), "") + "\n";
}

}  // namespace scatterd
