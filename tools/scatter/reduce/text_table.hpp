// A table of numbers as a spreadsheet or a logger saves it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace scatterd {

struct TextTable {
  struct Column {
    std::string name, unit;
    std::vector<double> numbers;  ///< NaN where a cell has none.
    bool is_blank = true;         ///< All its cells are empty.
    std::string error;            ///< Why its first cell that is no number is not, with the line.
  };

  std::vector<Column> columns;
  std::vector<std::size_t> lines;  ///< The number of each row's line in the file, from 1.
  std::size_t header_line = 0;
};

/// Reads the table whose header has one of the `known` names, in any letter case. A title above the header, a
/// row of units below it, and remarks after `#` are passed over. Throws InputError naming the file and the
/// line.
TextTable read_table(const std::filesystem::path& path, const std::vector<std::string>& known);

}  // namespace scatterd
