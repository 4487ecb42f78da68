#include "tools/scatter/analyze/analysis_run.hpp"

#include "daemon/base/interrupt.hpp"
#include "daemon/outputs/nexus/writer.hpp"
#include "daemon/stages/analysis.hpp"
#include "daemon/stages/integrate/integrate_stage.hpp"

namespace scatterd {
namespace {

/// The rows that are read at once take about this much, and this many such reads may wait for the writer.
constexpr std::size_t bytes_at_once = 8 * mebibyte, most_waiting = 8;

Config writing_to(Config config, const std::filesystem::path& path) {
  config.write = WriteConfig{path.parent_path()};
  return config;
}

ReductionInfo describe(const Config& config, const StoredSeries& first, const Device& device) {
  ReductionInfo description = first.description;
  description.config = config.json;
  description.patterns.clear();
  std::vector<ColumnGroup>& groups = description.columns[first.dtype];
  for (const IntegrationConfig& integration : config.integrations) {
    PatternAxes& axes = description.patterns.emplace_back(first.axes(integration.name));
    axes.config = integration;
    groups.push_back(pattern_columns(axes));
  }
  description.analysis = make_analysis(config, description.patterns, description.wavelength, device, true);
  if (description.analysis) std::ranges::move(description.analysis->columns(), std::back_inserter(groups));
  if (const Route route(config); !route.values.empty())
    groups.push_back({.name = std::string(values_group), .columns = route.values, .topic = Topic::values});
  return description;
}

}  // namespace

AnalysisRun::AnalysisRun(Config config, const StoredSeries& first, const std::filesystem::path& path,
                         std::optional<ValueTable> table, std::size_t files)
    : positions_(config, files),
      config_(std::make_shared<const Config>(writing_to(std::move(config), path))),
      device_(config_->device),
      description_(std::make_shared<const ReductionInfo>(describe(*config_, first, device_))) {
  const auto series = std::make_shared<Series>();
  series->name = first.title;
  series->announcement = {.meta = first.meta, .file = path.filename().string()};
  series->start_time = first.start_time;
  series->config = config_;
  series_ = series;
  if (table) table_.emplace(std::move(*table));
  sinks_.add("writer", make_writer(*config_, profile_));
  aggregator_ = make_aggregator(*config_, {&device_}, profile_, sinks_,
                                [this](std::string_view cause) { failure_ = cause; });
  aggregator_->opened(series_);
}

void AnalysisRun::add(hid_t file, const StoredSeries& stored, const std::vector<FrameState>& states,
                      std::span<const std::uint64_t> rows, std::uint64_t offset,
                      const std::function<void(std::uint64_t rows)>& report) {
  std::size_t row_bytes = sizeof(ReducedFrame) + config_->values.size() * sizeof(double);
  for (const ColumnGroup& group : description_->columns.begin()->second) row_bytes += group.record_bytes();
  while (!rows.empty() && !interrupted() && failure_.empty()) {
    std::size_t count = 1;
    while (count < rows.size() && rows[count] == rows[0] + count && count * row_bytes < bytes_at_once)
      ++count;
    auto lock = h5::lock();
    SeriesResults results =
        read_results(file, stored, {.series = series_, .description = description_}, rows[0],
                     std::span(states).subspan(rows[0], count), offset + rows[0]);
    lock.unlock();
    const auto in_state = [&](FrameState state) {
      return std::ranges::count(results.frames, state, &ReducedFrame::state);
    };
    totals_ += {.received = results.frames.size(),
                .done = static_cast<std::uint64_t>(in_state(FrameState::done)),
                .corrupt = static_cast<std::uint64_t>(in_state(FrameState::corrupt)),
                .shed = static_cast<std::uint64_t>(in_state(FrameState::shed))};
    if (table_) {
      table_->apply(results);
    } else {
      series_->shortfalls.bad_monitors += std::ranges::count_if(results.frames, &ReducedFrame::bad_monitor);
    }
    positions_.apply(results, stored, states.size(), offset);
    if (in_state(FrameState::done) == 0) results = {.series = series_, .frames = results.frames};
    sinks_.wait_for_room(most_waiting);
    if (!results.frames.empty()) aggregator_->reduced(results);
    rows = rows.subspan(count);
    report(count);
  }
}

SeriesEnd AnalysisRun::finish(std::uint64_t length, const Verdict& inherited) {
  const bool ended_early = inherited.has(Flaw::early_end) || interrupted();
  totals_.missing = length - totals_.received;
  const SeriesEnd end{.reason = ended_early              ? CloseReason::shutdown
                                : totals_.done == length ? CloseReason::complete
                                                         : CloseReason::end,
                      .length = length,
                      .totals = totals_};
  if (inherited.has(Flaw::missing_values) && !table_) ++series_->shortfalls.missing_values;
  aggregator_->closed(series_, end);
  sinks_.close();
  for (const std::string& error : {failure_, sinks_.error(), series_->file.now().error}) {
    if (!error.empty()) throw std::runtime_error(error);
  }
  return end;
}

}  // namespace scatterd
