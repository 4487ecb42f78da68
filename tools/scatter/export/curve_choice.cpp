#include "tools/scatter/export/curve_choice.hpp"

#include <fmt/format.h>

#include <cmath>

#include "proto/json.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

/// Gives the number of ids in each stored group, as the file's config has it, or 0 if it does not say.
std::uint64_t stored_group_size(const StoredCurves& stored) {
  const Json config = Json::parse(entry_text(stored.file(), "process/config"), nullptr, false);
  if (!config.contains("integrations")) return 0;
  const Json::json_pointer size("/average/frames");
  for (const Json& integration : config["integrations"]) {
    if (integration.contains("name") && integration["name"] == stored.name() && integration.contains(size) &&
        integration[size].is_number())
      return integration[size].get<std::uint64_t>();
  }
  return 0;
}

std::string stored_average_note(StoredCurves& stored, const Pooling& pooling, std::uint64_t row) {
  const std::uint64_t frames = stored.frames_in(row);
  if (pooling.rows == CurveRows::group_averages) {
    const std::uint64_t size = stored_group_size(stored);
    return fmt::format("Frames: {} in the stored average of group {}{}", frames, row,
                       size == 0 ? "" : fmt::format(", ids {} to {}", row * size, (row + 1) * size - 1));
  }
  const std::uint64_t done = totals_of(read_states(stored.file())).done;
  if (pooling.stands_in && frames == done) return "Frames: all, pooled";
  return fmt::format("Frames: {} in the stored average of the series, of {} that are done", frames, done);
}

/// A frame that lacks a value does not count in the mean of that value.
NamedValues mean_values(StoredCurves& stored, const ChosenCurve& chosen) {
  NamedValues means;
  for (const std::string& name : stored.value_names()) means.emplace_back(name, no_value);
  std::vector<double> counts(means.size());
  for (const auto& [line, frame] : chosen.pooled) {
    const NamedValues values = stored.values(line, frame);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (std::isnan(values[i].second)) continue;
      double& mean = means[i].second;
      mean = ++counts[i] == 1 ? values[i].second : mean + (values[i].second - mean) / counts[i];
    }
  }
  return means;
}

}  // namespace

void CurveChoice::add(StoredCurves& stored, const Pooling& pooling, std::uint64_t line, std::uint64_t row) {
  if (!stored.curve(line, row)) {
    ++rows_without;
    return;
  }
  ++rows_with_curve;
  if (!pooling.pools) return curves.push_back({line, row, {}});
  const std::uint64_t group = pooling.group_size == 0 ? 0 : row / pooling.group_size;
  if (curves.empty() || curves.back().line != line || curves.back().row != group)
    curves.push_back({line, group, {}});
  curves.back().pooled.emplace_back(line, row);
}

std::string label_for(const StoredCurves& stored, const Pooling& pooling, const ChosenCurve& chosen) {
  const std::string line = stored.is_stack() ? fmt::format("line{:05}_", chosen.line) : "";
  if (pooling.rows == CurveRows::series_average) return pooling.stands_in ? "average" : "series_average";
  if (pooling.rows == CurveRows::group_averages) return fmt::format("group_{:05}", chosen.row);
  if (!pooling.pools) return fmt::format("{}{:05}", line, chosen.row);
  return pooling.group_size == 0 ? line + "average" : fmt::format("{}average_{:05}", line, chosen.row);
}

LabelledCurve read_chosen(StoredCurves& stored, const Pooling& pooling, const ChosenCurve& chosen) {
  LabelledCurve one{.label = label_for(stored, pooling, chosen)};
  if (stored.is_stack()) {
    const std::filesystem::path part =
        entry_text(stored.file(), fmt::format("ledger/parts/part_{}", chosen.line));
    one.notes.push_back(fmt::format("Line: {}, from {}", chosen.line, quoted_text(part.filename().string())));
  }
  if (pooling.pools) {
    one.curve = stored.pooled(chosen.pooled);
    one.values = mean_values(stored, chosen);
    one.notes.push_back(fmt::format("Frames: {} pooled, from {} to {}", chosen.pooled.size(),
                                    chosen.pooled.front().second, chosen.pooled.back().second));
    return one;
  }
  one.curve = stored.curve(chosen.line, chosen.row).value();
  one.values = stored.values(chosen.line, chosen.row);
  one.notes.push_back(pooling.gives_frames() ? fmt::format("Frame: {}", chosen.row)
                                             : stored_average_note(stored, pooling, chosen.row));
  return one;
}

}  // namespace scatterd
