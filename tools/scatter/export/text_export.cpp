#include "tools/scatter/export/text_export.hpp"

#include "daemon/outputs/nexus/file_name.hpp"

namespace scatterd {

std::string TextExportOptions::stem_for(const std::filesystem::path& result) const {
  return safe_stem(name.empty() ? result.stem().string() : name);
}

std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@") == 0) text = '\'' + text;
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace scatterd
