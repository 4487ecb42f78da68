#include "daemon/stages/scan/scan_grid.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/numbers.hpp"
#include "daemon/stages/tomography/tomography_axes.hpp"
#include "proto/json.hpp"

namespace scatterd {
namespace {

/// Frames of one series that fall on one point belong to one pass if their ids differ by no more than this.
constexpr std::uint64_t ids_of_one_pass = 2;

std::uint64_t distance(std::uint64_t a, std::uint64_t b) {
  return a > b ? a - b : b - a;
}

}  // namespace

ScanSeries::ScanSeries(std::string its_name, std::optional<std::uint64_t> its_frames, const std::string& meta,
                       bool is_continuation)
    : name(std::move(its_name)), frames(its_frames), continuation(is_continuation) {
  if (meta.find("\"grid") == std::string::npos) return;
  const Json json = Json::parse(meta, nullptr, false);
  if (!json.is_object()) return;
  if (const Json* given = member(json, "grid")) scan = dumped(*given);
  if (const Json* given = member(json, "grid_line"); given != nullptr && given->is_number()) {
    // A line that no grid has puts the series' frames off the grid, where they are counted.
    const double number = given->get<double>();
    line = number >= 0 && number < UINT32_MAX ? static_cast<std::uint64_t>(number) : UINT32_MAX;
  }
}

ScanGrid::ScanGrid(const Config& config)
    : config_(config.scan.value()),
      rotation_is_fast_(config.tomography && config.tomography->rotation_is_fast),
      fast_(config_.fast, rotation_is_fast_),
      slow_(config_.slow, config.tomography && !rotation_is_fast_),
      cells_(std::size_t{points()} * lines()),
      lines_(lines()) {}

std::uint32_t ScanGrid::number_named(const std::string& name) const {
  const auto found = numbers_.find(name);
  return found == numbers_.end() ? 0 : found->second;
}

ScanGrid::Member ScanGrid::member_for(const ScanSeries& series) const {
  Member member{.name = series.name};
  const bool says_where_it_is = !config_.slow.value.empty() || series.line;
  if (config_.series_are_lines) {
    member.is_whole_scan = !*config_.series_are_lines;
    member.lines = member.is_whole_scan ? 0 : 1;
  } else if (series.frames && *series.frames >= cells_.size()) {
    member.is_whole_scan = true;
  } else if (series.frames && 2 * *series.frames < 3 * std::uint64_t{points()}) {
    member.lines = 1;
  } else if (series.frames && *series.frames % points() == 0) {
    member.lines = *series.frames / points();
  } else {
    member.is_whole_scan = !says_where_it_is;
  }
  if (series.line) {
    member.first_line = *series.line;
  } else if (!member.is_whole_scan) {
    const std::uint32_t former = number_named(series.name);
    member.first_line = former > 0 ? series_[former - 1].first_line : next_line_;
  }
  return member;
}

bool ScanGrid::has_reached_end() const {
  if (config_.slow.value.empty() && next_line_ >= lines() && 2 * series_.size() > lines()) return true;
  return lines_.back().frames > 0 && 2 * counts_.lines_done > lines();
}

bool ScanGrid::continues_with(const ScanSeries& series, const ScanFrame& first) const {
  if (series_.empty() || (series.continuation && number_named(series.name) > 0)) return true;
  if (!series.scan.empty() || !name_.empty()) return series.scan == name_;
  const Member member = member_for(series);
  if (member.is_whole_scan || series_.back().is_whole_scan) return false;
  if (config_.slow.value.empty())
    return member.first_line < lines() && (member.first_line > 0 || !has_reached_end());
  if (!has_reached_end()) return true;
  // A further pass of an interlaced rotation starts on the first line too, but on a point that is free.
  const std::optional<Spot> spot = locate(member, first);
  return !spot || spot->line > 0 || (member.lines != 1 && cells_[spot->point].source.series == 0);
}

std::uint32_t ScanGrid::add_series(const ScanSeries& series) {
  if (const std::uint32_t former = number_named(series.name); former > 0 && series.continuation)
    return former;
  name_ = series.scan;
  const Member& member = series_.emplace_back(member_for(series));
  next_line_ = std::max(next_line_, member.first_line + std::max<std::uint64_t>(member.lines, 1));
  return numbers_[series.name] = series_count();
}

std::optional<ScanGrid::Spot> ScanGrid::locate(std::uint32_t series, const ScanFrame& frame) const {
  return locate(series_.at(series - 1), frame);
}

std::optional<ScanGrid::Spot> ScanGrid::locate(const Member& member, const ScanFrame& frame) const {
  const bool fast_by_id = config_.fast.value.empty(), slow_by_id = config_.slow.value.empty();
  // A line whose frames have their own positions may have more frames than points.
  const std::uint64_t own_line = member.lines == 1 && !fast_by_id ? 0 : frame.id / points();
  if ((fast_by_id || slow_by_id) && member.lines > 0 && own_line >= member.lines) return std::nullopt;
  std::optional<ScanAxis::Match> slow, fast;
  if (!slow_by_id) {
    slow = slow_.match(frame.slow);
  } else if (own_line < lines() && member.first_line + own_line < lines()) {
    slow = {to_u32(member.first_line + own_line), 0};
  }
  if (!slow) return std::nullopt;
  if (fast_by_id) {
    const std::uint32_t step = to_u32(frame.id % points());
    fast = {config_.snake && slow->index % 2 == 1 ? points() - 1 - step : step, 0};
  } else {
    fast = fast_.match(frame.fast);
  }
  if (!fast) return std::nullopt;
  return Spot{slow->index, fast->index, fast->offset, slow->offset};
}

ScanGrid::Placed ScanGrid::put(std::uint32_t series, const ScanFrame& frame) {
  Member& member = series_.at(series - 1);
  const std::optional<Spot> spot = locate(member, frame);
  if (!spot) {
    ++counts_.off_grid;
    return {};
  }
  member.had_last_line |= spot->line + 1 == lines();
  const std::size_t index = std::size_t{spot->line} * points() + spot->point;
  Cell& cell = cells_[index];
  const Cell next{{series, frame.id},
                  frame.id,
                  static_cast<float>(spot->fast_offset),
                  static_cast<float>(spot->slow_offset)};
  Placed placed{.is_on_grid = true, .cell = index};
  if (cell.source.series == 0) {
    cell = next;
    if (lines_[spot->line].frames++ == 0) ++counts_.lines_done;
    return placed;
  }
  ++counts_.surplus;
  if (cell.source.series == series && distance(frame.id, cell.latest_id) <= ids_of_one_pass) {
    const std::uint64_t latest_id = std::max(cell.latest_id, frame.id);
    const auto rank = [](const Cell& one) { return std::pair(std::abs(one.fast_offset), one.source.id); };
    if (rank(cell) < rank(next)) {
      placed.cell.reset();
    } else {
      cell = next;
    }
    cell.latest_id = latest_id;
  } else if (next.source < cell.source) {
    placed.cell.reset();
  } else {
    cell = next;
    member.has_replaced = true;
    note_replacement(*spot, next.source, placed);
  }
  return placed;
}

// A few frames that fall on taken points, such as the last one of a turn with one frame too many, replace
// only those. A line counts as done again once more than half of its frames have been replaced.
void ScanGrid::note_replacement(const Spot& spot, Source source, Placed& placed) {
  Line& line = lines_[spot.line];
  const bool is_same_pass = line.replaced > 0 && line.first.series == source.series &&
                            distance(source.id, line.first.id) <= 16 * std::uint64_t{points()};
  if (!is_same_pass) line.replaced = 0;
  if (line.replaced == 0 || source < line.first) {
    line.first = source;
    line.first_point = spot.point;
  }
  if (2 * ++line.replaced <= line.frames) return;
  // The pass may have begun on points that the former one had lost.
  const std::uint64_t lead =
      spot.point >= line.first_point ? line.first_point : points() - 1 - line.first_point;
  const Source start{source.series, line.first.id - std::min(line.first.id, lead)};
  for (std::size_t index = std::size_t{spot.line} * points(), end = index + points(); index < end; ++index) {
    if (cells_[index].source.series == 0 || cells_[index].source >= start) continue;
    cells_[index] = {};
    placed.emptied.push_back(index);
    --line.frames;
  }
  line.replaced = 0;
  counts_.surplus += placed.emptied.size();
  ++counts_.lines_redone;
}

bool ScanGrid::ends_with(std::uint32_t series) const {
  const Member& member = series_.at(series - 1);
  return member.is_whole_scan || counts_.lines_done == lines() ||
         (has_reached_end() && (member.had_last_line || member.has_replaced));
}

std::vector<double> ScanGrid::angles() const {
  std::vector<double> angles = TomographyAxes(config_, rotation_is_fast_).rotation;
  std::vector<double> sums(angles.size()), frames(angles.size());
  for (std::size_t line = 0; line < lines(); ++line) {
    for (std::size_t point = 0; point < points(); ++point) {
      const Cell& cell = cells_[line * points() + point];
      const std::size_t angle = rotation_is_fast_ ? point : line;
      sums[angle] += rotation_is_fast_ ? cell.fast_offset : cell.slow_offset;
      frames[angle] += cell.source.series > 0 ? 1 : 0;
    }
  }
  for (std::size_t i = 0; i < angles.size(); ++i) angles[i] += sums[i] / std::max(1.0, frames[i]);
  return angles;
}

}  // namespace scatterd
