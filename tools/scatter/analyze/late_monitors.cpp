#include "tools/scatter/analyze/late_monitors.hpp"

#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/series/monitors.hpp"

namespace scatterd {
namespace {

bool has_sums(const ColumnGroup& group) {
  const auto is_stored = [&](const char* name) {
    return group.find(name) != nullptr && group.find(name)->written;
  };
  return is_stored("sum_signal") && is_stored("sum_normalization") && is_stored("count") &&
         group.find("std") == nullptr && (is_stored("sum_variance") || !is_stored("sigma"));
}

}  // namespace

void LateMonitors::learn_from(const SeriesResults& results) {
  const auto good = std::ranges::find_if(results.frames, [](const ReducedFrame& one) {
    return one.state == FrameState::done && !one.bad_monitor;
  });
  for (const GroupResults& group : results.groups) {
    if (good == results.frames.end() || group.group->topic != Topic::pattern || !has_sums(*group.group))
      continue;
    const std::span<const float> normalization = group.column("sum_normalization").cell<float>(good->row),
                                 count = group.column("count").cell<float>(good->row);
    UnitNormalization& unit = unit_normalizations_[group.group->name] = {
        {normalization.begin(), normalization.end()}, {count.begin(), count.end()}};
    for (float& number : unit.normalization)
      number = static_cast<float>(number / (std::isnan(good->frame.monitor) ? 1 : good->frame.monitor));
  }
}

/// A frame that was stored with a bad monitor has its sums, but no normalization. Another frame's stands in
/// for that, in the bins that have as many pixels.
bool LateMonitors::restore(const SeriesResults& results, std::size_t row) const {
  if (unit_normalizations_.size() < results.description->patterns.size()) return false;
  for (const auto& [name, unit] : unit_normalizations_) {
    const auto cell = [&, group = name](const char* array) {
      return const_cast<float*>(results.column(group, array).cell<float>(row).data());
    };
    float *const normalization = cell("sum_normalization"), *const intensity = cell("intensity"),
                 *const sigma = cell("sigma");
    const float *count = cell("count"), *signal = cell("sum_signal"), *variance = cell("sum_variance");
    for (std::size_t bin = 0; bin < unit.count.size(); ++bin) {
      if (count[bin] == 0) continue;
      normalization[bin] = count[bin] == unit.count[bin] ? unit.normalization[bin] : NAN;
      intensity[bin] = signal[bin] / normalization[bin];
      sigma[bin] = std::sqrt(variance[bin]) / normalization[bin];
    }
  }
  return true;
}

void LateMonitors::apply(SeriesResults& results) {
  if (table_.has_monitor()) learn_from(results);
  for (ReducedFrame& result : results.frames) {
    const double before = result.frame.monitor;
    table_.fill(result.frame);
    if (result.state != FrameState::done) continue;
    // Once a table has monitors, a frame that gets none must not pass for one of 1.
    const bool is_unchanged = !table_.has_monitor() || result.frame.monitor == before ||
                              (result.bad_monitor && std::isnan(result.frame.monitor));
    if (!is_unchanged && result.bad_monitor && !restore(results, result.row)) {
      log_warning(
          "frame {} was stored with no monitor, and no frame near or before it has the sums to make up for "
          "that",
          result.frame.id);
    } else if (!is_unchanged) {
      if (!result.bad_monitor && !std::isnan(before))
        scale_by_monitor(results.groups, result.row, 1 / before);
      apply_monitor(results, result);
      continue;
    }
    if (result.bad_monitor) ++results.series->shortfalls.bad_monitors;
  }
}

}  // namespace scatterd
