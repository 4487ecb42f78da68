#include "daemon/series/pending_results.hpp"

#include <cmath>

namespace scatterd {

void fill_absent(std::vector<double>& values, const std::vector<double>& late) {
  values.resize(std::max(values.size(), late.size()), no_value);
  for (std::size_t i = 0; i < late.size(); ++i) {
    if (std::isnan(values[i])) values[i] = late[i];
  }
}

PendingResults::PendingResults(const SeriesResults& results, const Config& config)
    : config_(results.series->config_or(config)), results_(results) {
  results_.memory = memory_;
  const auto keep = [&](auto& kept, auto& view) {
    view = kept.emplace_back(view.begin(), view.end());
    bytes_ += view.size_bytes();
  };
  memory_->patterns.resize(results.patterns.size());
  std::size_t rows = 0;
  for (ReducedFrame& result : results_.frames) {
    bytes_ += sizeof result;
    if (result.state != FrameState::done) continue;
    keep(memory_->lists, result.event_pixels);
    keep(memory_->lists, result.event_counts);
    keep(memory_->frames, result.frame.data);
    for (std::size_t i = 0; i < results.patterns.size(); ++i) {
      const PatternBlock& block = results.patterns[i];
      const std::span row(block.array(result.row, 0).data(), block.arrays * block.bins);
      memory_->patterns[i].insert(memory_->patterns[i].end(), row.begin(), row.end());
      results_.patterns[i].data = memory_->patterns[i].data();
      bytes_ += row.size_bytes();
    }
    result.row = rows++;
  }
}

void PendingResults::join(std::size_t index, const Frame& late) {
  ReducedFrame& result = results_.frames[index];
  Frame& frame = result.frame;
  fill_absent(frame.values, late.values);
  if (!config_.has_late_monitor() || !std::isnan(frame.monitor) || std::isnan(late.monitor)) return;
  frame.monitor = late.monitor;
  apply_monitor(result);
}

void PendingResults::give_up_on_monitors() {
  for (ReducedFrame& result : results_.frames) {
    if (config_.has_late_monitor() && std::isnan(result.frame.monitor)) apply_monitor(result);
  }
}

// The device has taken the monitor as 1. As there, an empty bin keeps its value.
void PendingResults::apply_monitor(ReducedFrame& result) {
  if (result.state != FrameState::done) return;
  const double monitor = result.frame.monitor;
  result.bad_monitor = !std::isnormal(static_cast<float>(monitor));
  const double inverse = result.bad_monitor ? no_value : 1 / monitor;
  std::size_t value = config_.values.size() + config_.scalars.size();
  for (std::size_t i = 0; i < results_.patterns.size(); ++i) {
    const PatternBlock& block = results_.patterns[i];
    const IntegrationConfig& integration = config_.integrations[i];
    const std::span<const float> counts = block.array(result.row, 5);
    for (std::size_t array = 0; array < block.arrays; ++array) {
      const PatternArray& kind = pattern_arrays.at(array);
      if (kind.monitor_power == 0 || (kind.needs_errors && integration.errors == ErrorModel::none)) continue;
      const double factor = kind.monitor_power < 0 ? inverse : std::pow(monitor, kind.monitor_power);
      float* values = &memory_->patterns[i][(result.row * block.arrays + array) * block.bins];
      for (std::size_t bin = 0; bin < block.bins; ++bin) {
        if (counts[bin] != 0) values[bin] = static_cast<float>(values[bin] * factor);
      }
    }
    for (std::size_t window = 0; window < integration.windows.size(); ++window)
      result.frame.values.at(value++) *= inverse;
  }
}

}  // namespace scatterd
