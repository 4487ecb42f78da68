// The data block of a CIF file that holds a structure, as plain text values.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace scatterd {

/// Tags are in lower case, and the full stop of newer dictionaries is an underscore. The values `?` and `.`
/// are empty.
class CifBlock {
 public:
  /// Throws InputError unless `text` is CIF with exactly one structure.
  explicit CifBlock(const std::string& text);

  /// Gives the values of the first of `tags` that has any.
  const std::vector<std::string>& column(std::initializer_list<std::string> tags) const;
  /// These give nothing for a value that is missing. A number may have an uncertainty, as in 9.628(5), and
  /// anything else in its place is an InputError.
  std::string text(std::initializer_list<std::string> tags, std::size_t row = 0) const;
  std::optional<double> number(const std::string& tag, std::size_t row = 0) const;

 private:
  std::map<std::string, std::vector<std::string>> columns_;
};

}  // namespace scatterd
