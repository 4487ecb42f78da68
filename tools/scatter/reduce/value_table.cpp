#include "tools/scatter/reduce/value_table.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "daemon/base/log.hpp"
#include "daemon/config/rules.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// Gives the index of a name in `known`, where an exact match comes before one in another letter case.
std::size_t place_of(const std::string& name, const std::vector<std::string>& known) {
  auto found = std::ranges::find(known, name);
  if (found == known.end()) found = std::ranges::find(known, lowercase(name), lowercase);
  return found - known.begin();
}

std::vector<std::string> known_names(const Config& config) {
  std::vector<std::string> known = config.values;
  known.insert(known.end(), {"id", "frame", "monitor", "time"});
  return known;
}

void check_is_in_seconds(const TextTable::Column& time) {
  const std::set<std::string> others{"ms", "us", "µs", "ns", "min", "h"};
  if (others.contains(lowercase(time.unit)))
    throw InputError("its time is in {}, but must be in seconds, or a date", time.unit);
}

}  // namespace

ValueTable::ValueTable(const std::filesystem::path& path, Config& config, std::uint64_t length, bool by_time)
    : by_time_(by_time), values_(config.values.size()) {
  TextTable table = read_table(path, known_names(config));
  try {
    take_columns(table, config);
    by_time ? index_by_time(table) : index_by_id(table, length);
  } catch (const InputError& error) {
    throw InputError("{}, {}", path.string(), error.what());
  }
}

void ValueTable::take_columns(TextTable& table, Config& config) {
  constexpr std::size_t most_further = 64;
  const std::vector<std::string> known = known_names(config);
  const std::size_t named = config.values.size();
  std::set<std::size_t> taken;
  for (TextTable::Column& column : table.columns) {
    const std::size_t place = place_of(column.name, known);
    if (place == known.size()) {
      const bool is_kept = column.error.empty() && !column.is_blank &&
                           values_.size() < named + most_further &&
                           why_no_further_value(config, column.name).empty();
      log_info("the table's column {} is {}", quoted_text(column.name),
               is_kept ? "kept as a further value" : "not used");
      if (!is_kept) continue;
      config.values.push_back(column.name);
      values_.push_back({std::move(column.numbers)});
      continue;
    }
    if (!taken.insert(place).second)
      throw InputError("line {}: the column {} stands twice", table.header_line, quoted_text(column.name));
    if (!column.error.empty()) throw InputError("{}", column.error);
    if (column.is_blank || (place >= named && known[place] == "frame" && !ids_.empty())) continue;
    if (place >= named && known[place] == "time") check_is_in_seconds(column);
    Numbers& numbers = place < named               ? values_[place]
                       : known[place] == "monitor" ? monitors_
                       : known[place] == "time"    ? times_
                                                   : ids_;
    numbers.values = column.numbers;
  }
}

void ValueTable::index_by_id(const TextTable& table, std::uint64_t length) {
  const std::size_t count = table.lines.size();
  if (ids_.empty() && count != length && !times_.empty())
    throw InputError("it has {} timed lines for {} frames; give it a column id, or join it with --by-time",
                     count, length);
  if (ids_.empty() && count != length)
    log_warning("the table has {} lines for {} frames and no column id; they are joined from the first on",
                count, length);
  for (std::size_t row = 0; row < count; ++row) {
    const double id = ids_.empty() ? static_cast<double>(row) : ids_.values[row];
    const auto is_nan = [&](const TextTable::Column& column) {
      return column.numbers.empty() || std::isnan(column.numbers[row]);
    };
    if (!ids_.empty() && std::ranges::all_of(table.columns, is_nan)) continue;
    if (!(id >= 0 && id < 0x1p53) || id != std::floor(id))
      throw InputError("line {}: its id is no whole number from 0", table.lines[row]);
    if (!rows_.emplace(static_cast<std::uint64_t>(id), row).second)
      throw InputError("line {}: an earlier line has its id", table.lines[row]);
  }
  if (!ids_.empty() && !rows_.contains(0) && rows_.contains(length))
    log_warning("the table's ids run from 1 to {}, but frames count from 0", length);
}

void ValueTable::index_by_time(const TextTable& table) {
  if (times_.empty()) throw InputError("it has no column time, which --by-time needs");
  const std::vector<double> times = std::exchange(times_, {}).values;
  double latest = -HUGE_VAL;
  for (std::size_t row = 0; row < times.size(); ++row) {
    if (times[row] < latest)
      throw InputError("line {}: its time is before that of an earlier line", table.lines[row]);
    latest = std::fmax(latest, times[row]);
  }
  const auto keep_timed = [&](Numbers& numbers) {
    const std::vector<double> all = std::exchange(numbers.values, {});
    for (std::size_t row = 0; row < all.size(); ++row) {
      if (std::isnan(all[row]) || std::isnan(times[row])) continue;
      numbers.values.push_back(all[row]);
      numbers.times.push_back(times[row]);
    }
  };
  keep_timed(monitors_);
  std::ranges::for_each(values_, keep_timed);
}

double ValueTable::Numbers::at_time(double time) const {
  if (empty()) return no_value;
  if (!(time >= times.front() && time <= times.back())) {
    log_warning("a frame's time, {:.3f}, is outside the table's, from {:.3f} to {:.3f}", time, times.front(),
                times.back());
    return no_value;
  }
  const std::size_t after = std::ranges::lower_bound(times, time) - times.begin();
  if (times[after] == time) return values[after];
  return std::lerp(values[after - 1], values[after],
                   (time - times[after - 1]) / (times[after] - times[after - 1]));
}

void ValueTable::fill(Frame& frame) const {
  const auto row = rows_.find(frame.id);
  if (by_time_ ? !frame.error.empty() : row == rows_.end()) return;
  const auto replace = [&](double& value, const Numbers& numbers) {
    const double given = by_time_          ? numbers.at_time(frame.time)
                         : numbers.empty() ? no_value
                                           : numbers.values[row->second];
    if (!std::isnan(given)) value = given;
  };
  replace(frame.monitor, monitors_);
  replace(frame.time, times_);
  frame.values.resize(std::max(frame.values.size(), values_.size()), no_value);
  for (std::size_t i = 0; i < values_.size(); ++i) replace(frame.values[i], values_[i]);
}

}  // namespace scatterd
