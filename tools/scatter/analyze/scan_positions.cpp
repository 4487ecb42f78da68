#include "tools/scatter/analyze/scan_positions.hpp"

#include <algorithm>

#include "daemon/stages/scan/scan.hpp"

namespace scatterd {
namespace {

/// Gives the index of the value that an axis goes by from now on, if it had none.
std::optional<std::size_t> give_value(ScanAxisConfig& axis, const char* name,
                                      std::vector<std::string>& values) {
  if (!axis.value.empty()) return std::nullopt;
  axis.value = name;
  if (std::ranges::count(values, axis.value) == 0) values.push_back(axis.value);
  return std::ranges::find(values, axis.value) - values.begin();
}

}  // namespace

ScanPositions::ScanPositions(Config& config, std::size_t files) {
  if (files == 1 || !config.scan) return;
  if (!config.scan->fast.value.empty() && !config.scan->slow.value.empty()) return;
  grid_.emplace(config);
  fast_index_ = give_value(config.scan->fast, "scan_fast", config.values);
  slow_index_ = give_value(config.scan->slow, "scan_slow", config.values);
}

void ScanPositions::apply(SeriesResults& results, const StoredSeries& stored, std::uint64_t length,
                          std::uint64_t offset) {
  if (!grid_) return;
  if (std::exchange(offset_, offset) != offset)
    series_ = grid_->add_series({stored.title, length, stored.meta});
  const ScanConfig& scan = results.series->config->scan.value();
  const std::vector<ScanFrame> frames = scan_frames(results);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const auto spot = grid_->locate(series_, {frames[i].id - offset, frames[i].fast, frames[i].slow});
    std::vector<double>& values = results.frames[i].frame.values;
    if (fast_index_) values.at(*fast_index_) = spot ? scan.fast.positions[spot->point] : no_value;
    if (slow_index_) values.at(*slow_index_) = spot ? scan.slow.positions[spot->line] : no_value;
  }
}

}  // namespace scatterd
