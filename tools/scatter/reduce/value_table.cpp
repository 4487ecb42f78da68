#include "tools/scatter/reduce/value_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "daemon/base/files.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells;
  for (std::size_t start = 0, end = 0; start <= line.size(); start = end + 1) {
    end = std::min(separator == ' ' ? line.find_first_of(" \t", start) : line.find(separator, start),
                   line.size());
    std::string_view cell = trimmed(line.substr(start, end - start));
    if (cell.empty() && separator == ' ') continue;
    if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') cell = cell.substr(1, cell.size() - 2);
    cells.emplace_back(cell);
  }
  return cells;
}

/// Removes empty cells from the end of a line, but keeps at least `least` cells.
std::vector<std::string> trimmed_to(std::vector<std::string> cells, std::size_t least) {
  while (cells.size() > least && cells.back().empty()) cells.pop_back();
  return cells;
}

double number_in(std::string_view cell) {
  double value = no_value;
  const auto [end, error] =
      std::from_chars(cell.data() + (cell.starts_with('+') ? 1 : 0), cell.data() + cell.size(), value);
  if (!cell.empty() && (error != std::errc() || end != cell.data() + cell.size()))
    throw InputError("{} is no number with a decimal point", quoted_text(cell));
  return value;
}

/// Returns the index in `known` of each of the header's columns.
std::vector<std::size_t> places_of(const std::vector<std::string>& header,
                                   const std::vector<std::string>& known) {
  std::vector<std::size_t> places;
  for (const std::string& name : header) {
    auto found = std::ranges::find(known, name);
    if (found == known.end()) found = std::ranges::find(known, lowercase(name), lowercase);
    if (found == known.end())
      throw InputError("the column {} is none of {}; add it to the config's \"values\"", quoted_text(name),
                       fmt::join(known, ", "));
    const std::size_t place = found - known.begin();
    if (std::ranges::count(places, place) > 0)
      throw InputError("the column {} stands twice", quoted_text(name));
    places.push_back(place);
  }
  return places;
}

}  // namespace

ValueTable::ValueTable(const std::filesystem::path& path, const std::vector<std::string>& names) {
  std::vector<std::string> known{"id", "monitor", "time"};
  known.insert(known.end(), names.begin(), names.end());
  std::istringstream lines(read_text_file(path));
  std::vector<std::size_t> places;
  char separator = ' ';
  bool after_blank = false;
  std::size_t number = 0;
  try {
    for (std::string line; ++number, std::getline(lines, line);) {
      after_blank |= !rows_.empty() && trimmed(line).empty();
      if (trimmed(line).empty() || trimmed(line).starts_with('#')) continue;
      if (places.empty()) {
        if (const std::size_t at = line.find_first_of(",;\t"); at != std::string::npos) separator = line[at];
        places = places_of(trimmed_to(cells_of(line, separator), 0), known);
        continue;
      }
      const bool has_ids = std::ranges::count(places, 0) > 0;
      if (has_ids && trimmed_to(cells_of(line, separator), 0).empty()) continue;
      if (after_blank && places.size() == 1)
        throw InputError("the blank line before it may be a frame; write nan there, or remove it");
      const std::vector<std::string> cells = trimmed_to(cells_of(line, separator), places.size());
      if (cells.size() != places.size())
        throw InputError("it has {} columns, not {}", cells.size(), places.size());
      std::vector<double> row(known.size(), no_value);
      row[0] = static_cast<double>(rows_.size());
      for (std::size_t i = 0; i < cells.size(); ++i) row[places[i]] = number_in(cells[i]);
      if (!(row[0] >= 0 && row[0] < 0x1p53) || row[0] != std::floor(row[0]))
        throw InputError("its id is no whole number from 0");
      if (!rows_
               .emplace(static_cast<std::uint64_t>(row[0]),
                        FrameValues{row[1], row[2], {row.begin() + 3, row.end()}})
               .second)
        throw InputError("an earlier line has its id");
    }
  } catch (const InputError& error) {
    throw InputError("{}, line {}: {}", path.string(), number, error.what());
  }
  if (rows_.empty()) throw InputError("{} has no line of values", path.string());
  has_monitor_ = std::ranges::count(places, 1) > 0;
}

void ValueTable::fill(Frame& frame) const {
  const auto found = rows_.find(frame.id);
  if (found == rows_.end()) return;
  const auto replace = [](double& value, double given) { value = std::isnan(given) ? value : given; };
  replace(frame.monitor, found->second.monitor);
  replace(frame.time, found->second.time);
  frame.values.resize(found->second.values.size(), no_value);
  for (std::size_t i = 0; i < frame.values.size(); ++i) replace(frame.values[i], found->second.values[i]);
}

}  // namespace scatterd
