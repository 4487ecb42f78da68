#include "tools/scatter/reduce/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "daemon/base/files.hpp"
#include "daemon/base/log.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/messages.hpp"
#include "tools/scatter/files/written_numbers.hpp"

namespace scatterd {
namespace {

using Cells = std::vector<std::string>;
using Lines = std::span<const std::string_view>;

constexpr std::size_t most_columns = 1024;
constexpr std::size_t most_title_lines = 1000;

/// The separator ' ' stands for any run of blanks. Empty cells at the line's end are dropped.
Cells cells_of(std::string_view line, char separator) {
  Cells cells(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < line.size() && cells.size() <= most_columns; ++i) {
    const bool separates = !is_quoted && (line[i] == separator || (separator == ' ' && line[i] == '\t'));
    if (separates) {
      if (separator != ' ' || !cells.back().empty()) cells.emplace_back();
    } else if (line[i] != '"' || (is_quoted && line.substr(i, 2) == "\"\"" && ++i > 0)) {
      cells.back() += line[i];
    } else {
      is_quoted = !is_quoted;
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

bool is_remark(std::string_view line) {
  return trimmed(line).starts_with('#') && !trimmed(line).starts_with("#N/A");
}

bool is_absent(const std::string& cell) {
  constexpr std::array<std::string_view, 8> words{"", "n/a", "#n/a", "na", "-", "--", "none", "null"};
  return std::ranges::count(words, lowercase(cell)) > 0;
}

/// Takes a decimal comma too, and a date.
std::optional<double> number_in(std::string cell) {
  if (std::ranges::count(cell, ',') == 1) std::ranges::replace(cell, ',', '.');
  const std::optional<double> number = plain_number(cell);
  return number ? number : written_date(cell);
}

/// Says whether the `mark` in a cell like "1,500" may stand between thousands.
bool may_part_thousands(std::string_view cell, char mark) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const std::size_t at = cell.find(mark);
  return at >= 1 && at <= 3 && cell[0] != '0' && cell.size() == at + 4 &&
         std::ranges::all_of(cell.substr(at + 1), is_digit);
}

struct Header {
  std::size_t index = 0;  ///< Among the lines.
  char separator = ' ';
  std::vector<TextTable::Column> columns;
};

/// A heading may end in a unit in brackets, and start with the mark that keeps a spreadsheet from taking it
/// for a formula.
Header header_at(Lines lines, std::size_t index, std::optional<char> stated_separator) {
  const std::string_view line = is_remark(lines[index]) ? trimmed(lines[index]).substr(1) : lines[index];
  Header header{index, stated_separator.value_or(' ')};
  for (const char separator : {',', ';', '\t'}) {
    if (!stated_separator && line.find(separator) != std::string_view::npos &&
        cells_of(line, separator).size() >=
            (header.separator == ' ' ? 0 : cells_of(line, header.separator).size()))
      header.separator = separator;
  }
  for (const std::string& cell : cells_of(line, header.separator)) {
    const std::size_t unit =
        cell.ends_with(')') || cell.ends_with(']') ? cell.find_last_of("([") : std::string::npos;
    const std::string_view name = trimmed(std::string_view(cell).substr(0, unit));
    if (unit != 0 || header.columns.empty())
      header.columns.push_back({std::string(name.substr(name.starts_with('\'') ? 1 : 0))});
    if (unit != std::string::npos) header.columns.back().unit = cell.substr(unit + 1, cell.size() - unit - 2);
  }
  return header;
}

bool is_known(const std::string& name, const std::vector<std::string>& known) {
  return std::ranges::count(known, lowercase(name), lowercase) > 0;
}

/// Says whether one of the next two lines fits under the header and has a number, with no better header
/// before it.
bool heads_numbers(const Header& header, Lines lines, const std::vector<std::string>& known) {
  std::size_t tried = 0;
  for (const std::string_view line : lines.subspan(header.index + 1)) {
    if (trimmed(line).empty() || is_remark(line)) continue;
    const Cells cells = cells_of(line, header.separator);
    if (cells.size() > header.columns.size() ||
        std::ranges::any_of(cells, [&](const auto& cell) { return is_known(cell, known); }))
      return false;
    // Cells between blanks cannot be empty.
    if (header.separator == ' ' && cells.size() < header.columns.size()) return false;
    if (std::ranges::any_of(cells, [](const std::string& cell) { return number_in(cell).has_value(); }))
      return true;
    if (++tried == 2) break;
  }
  return false;
}

/// A title may hold a known name too, so the header is the first such line that heads numbers. It may be a
/// remark.
Header find_header(Lines lines, const std::vector<std::string>& known) {
  std::optional<char> separator;
  std::optional<Header> first, named, heading;
  for (std::size_t index = 0; index < std::min(lines.size(), most_title_lines); ++index) {
    const std::string_view line = lines[index];
    if (index == 0 && line.size() == 5 && lowercase(line).starts_with("sep=")) separator = line[4];
    if (trimmed(line).empty() || (index == 0 && separator)) continue;
    const Header header = header_at(lines, index, separator);
    if (!first && !is_remark(line)) first = header;
    if (std::ranges::none_of(header.columns,
                             [&](const auto& column) { return is_known(column.name, known); }))
      continue;
    if (!named && !is_remark(line)) named = header;
    if (!heads_numbers(header, lines, known)) continue;
    if (!is_remark(line)) return header;
    if (!named) heading = header;
  }
  if (named || heading) return named ? *named : *heading;
  if (!first || first->columns.empty()) throw InputError("it has no line of values");
  throw InputError("line {}: the column {} is none of {}; add it to the config's \"values\"",
                   first->index + 1, quoted_text(first->columns[0].name), fmt::join(known, ", "));
}

/// Reads the rows below a header into its columns.
class RowReader {
 public:
  explicit RowReader(Header header)
      : separator_(header.separator), table_{std::move(header.columns), {}, header.index + 1} {}

  void add(std::string_view line, std::size_t number) {
    is_after_blank_ |= !table_.lines.empty() && trimmed(line).empty();
    if (trimmed(line).empty() || is_remark(line)) return;
    Cells cells = cells_of(line, separator_);
    const std::size_t width = table_.columns.size();
    if (is_after_blank_ && width == 1)
      throw InputError("line {}: the blank line before it may be a frame; write nan there, or remove it",
                       number);
    if (std::exchange(is_first_, false) && takes_as_units(cells, number)) return;
    const std::size_t written = separator_ == ' ' ? cells.size() : std::ranges::count(line, separator_) + 1;
    if (cells.size() > width || written < width)
      throw InputError("line {}: it has {} columns, not {}", number,
                       std::max(cells.size(), std::min(written, width)), width);
    cells.resize(width);
    table_.lines.push_back(number);
    for (std::size_t i = 0; i < width; ++i) add_cell(table_.columns[i], cells[i], number);
  }

  /// A comma is a decimal one between semicolons, or if some cell can be read in no other way.
  TextTable finish() {
    const bool has_decimal_commas = has_sure_comma_ || (separator_ == ';' && !doubtful_comma_.empty());
    const std::string& doubt = has_decimal_commas ? doubtful_point_ : doubtful_comma_;
    if (!doubt.empty())
      throw InputError(
          "{} may have a decimal mark or one between thousands; save the table with none between thousands, "
          "and with decimal points",
          doubt);
    if (table_.lines.empty()) throw InputError("it has no line of values");
    return std::move(table_);
  }

 private:
  bool takes_as_units(const Cells& cells, std::size_t number) {
    if (std::ranges::all_of(cells, is_absent) ||
        std::ranges::any_of(cells, [](const auto& cell) { return number_in(cell).has_value(); }))
      return false;
    for (std::size_t i = 0; i < std::min(cells.size(), table_.columns.size()); ++i)
      table_.columns[i].unit = cells[i];
    log_info("line {} of the table has no number, and is taken for units", number);
    return true;
  }

  void add_cell(TextTable::Column& column, const std::string& cell, std::size_t line) {
    const std::optional<double> number = is_absent(cell) ? no_value : number_in(cell);
    column.numbers.push_back(number.value_or(no_value));
    column.is_blank &= cell.empty();
    const auto place = [&] { return fmt::format("line {}: {}", line, quoted_text(cell)); };
    if (!number && column.error.empty()) column.error = place() + " is no number";
    if (!number) return;
    if (doubtful_point_.empty() && may_part_thousands(cell, '.')) doubtful_point_ = place();
    if (cell.find(',') == std::string::npos) return;
    has_sure_comma_ |= !may_part_thousands(cell, ',');
    if (doubtful_comma_.empty()) doubtful_comma_ = place();
  }

  char separator_;
  TextTable table_;
  bool is_first_ = true, is_after_blank_ = false, has_sure_comma_ = false;
  std::string doubtful_comma_, doubtful_point_;  ///< The first cell with each mark that may part thousands.
};

}  // namespace

TextTable read_table(const std::filesystem::path& path, const std::vector<std::string>& known) {
  const std::string text = read_text_file(path);
  std::vector<std::string_view> lines;
  for (std::string_view rest = text; !rest.empty();
       rest.remove_prefix(std::min(rest.size(), lines.back().size() + 1)))
    lines.push_back(rest.substr(0, rest.find('\n')));
  try {
    Header header = find_header(lines, known);
    const std::size_t first = header.index + 1;
    RowReader rows(std::move(header));
    for (std::size_t index = first; index < lines.size(); ++index) rows.add(lines[index], index + 1);
    return rows.finish();
  } catch (const InputError& error) {
    throw InputError("{}, {}", path.string(), error.what());
  }
}

}  // namespace scatterd
