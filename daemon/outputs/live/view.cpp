#include "daemon/outputs/live/view.hpp"

#include <cmath>

#include "daemon/base/numbers.hpp"
#include "daemon/outputs/value_names.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {
namespace {

constexpr std::size_t waterfall_rows = 512, waterfall_columns = 512;
constexpr std::size_t most_points = std::size_t{512} * 512, most_numbers = 8 * most_points;
constexpr std::size_t curve_bins = 16384, cake_bins = 360, cake_sectors = 180, cell_points = 2048;
constexpr double watched_for_s = 10;
constexpr double sample_watched_s = 0.5, sample_unwatched_s = 5;

Shown begin(const SeriesResults& results) {
  Shown shown{results.series, results.description};
  for (const PatternAxes& axes : results.description->patterns) {
    const std::size_t bins = axes.radial.size();
    const bool cake = !axes.azimuthal.empty();
    shown.patterns.push_back({divide_up(bins, cake ? cake_bins : curve_bins),
                              cake ? divide_up(axes.azimuthal.size(), cake_sectors) : 1});
    shown.waterfalls.emplace_back(std::min(bins, waterfall_columns), waterfall_rows);
  }
  shown.value_names = value_names_of(*results.series);
  shown.value_names.insert(shown.value_names.begin(), {"frame", "time", "monitor"});
  const std::size_t columns = shown.value_names.size();
  shown.values = {columns, std::min(most_points, most_numbers / columns)};
  return shown;
}

/// Copies one frame's pattern, thinned out for display. An empty bin becomes NaN.
void keep_pattern(Shown::Pattern& pattern, const PatternAxes& axes, const SeriesResults& results,
                  std::size_t row) {
  const auto cell = [&](const char* column) {
    return results.column(axes.config.name, column).cell<float>(row);
  };
  const std::span<const float> intensity = cell("intensity"), count = cell("count");
  const bool has_sigma = axes.azimuthal.empty() && axes.config.errors != ErrorModel::none;
  const std::span<const float> sigma = has_sigma ? cell("sigma") : std::span<const float>();
  const std::size_t width = axes.radial.size();
  pattern.intensity.clear();
  pattern.sigma.clear();
  for (std::size_t first = 0; first < count.size(); first += pattern.azimuthal_step * width) {
    for (std::size_t bin = first; bin < first + width; bin += pattern.radial_step) {
      pattern.intensity.push_back(count[bin] != 0 ? intensity[bin] : NAN);
      if (has_sigma) pattern.sigma.push_back(sigma[bin]);
    }
  }
}

/// Each column of the waterfall takes the highest of its bins, so that no peak is lost.
void fill_waterfall(DecimatedRows& waterfall, const std::string& integration, const SeriesResults& results) {
  const ColumnView intensities = results.column(integration, "intensity"),
                   counts = results.column(integration, "count");
  for (const ReducedFrame& result : results.frames) {
    if (result.state != FrameState::done) continue;
    const std::span<double> columns = waterfall.claim(result.frame.id);
    const std::span<const float> intensity = intensities.cell<float>(result.row),
                                 count = counts.cell<float>(result.row);
    for (std::size_t bin = 0; !columns.empty() && bin < count.size(); ++bin) {
      double& column = columns[bin * columns.size() / count.size()];
      if (count[bin] != 0) column = std::fmax(column, intensity[bin]);
    }
  }
}

void fill_values(Shown& shown, const SeriesResults& results, std::size_t latest) {
  std::vector<std::vector<double>> values;
  for (const std::string& name : std::span(shown.value_names).subspan(1))
    values.push_back(results.values(name));
  shown.latest_values = {static_cast<double>(shown.frame)};
  for (const std::vector<double>& value : values) shown.latest_values.push_back(value[latest]);
  for (std::size_t i = 0; i < results.frames.size(); ++i) {
    if (results.frames[i].state != FrameState::done) continue;
    const std::span<double> row = shown.values.claim(results.frames[i].frame.id);
    if (row.empty()) continue;
    row[0] = static_cast<double>(results.frames[i].frame.id);
    for (std::size_t value = 0; value < values.size(); ++value) row[1 + value] = values[value][i];
  }
}

/// Patterns and values have panels of their own, so this keeps the cells of all other columns.
void keep_cells(std::vector<Shown::Cell>& cells, const SeriesResults& results, std::size_t row) {
  cells.clear();
  for (const GroupResults& group : results.groups) {
    const ColumnGroup& declared = *group.group;
    if (declared.topic == Topic::pattern || declared.name == values_group) continue;
    for (const Column& column : declared.columns) {
      const ColumnView view = group.column(column.name);
      const std::size_t count = view.bytes(row).size() / size_of(column.type);
      const bool has_axis =
          !column.ragged && !declared.axes.empty() && declared.axes[0].positions->size() == count;
      Shown::Cell& cell = cells.emplace_back(Shown::Cell{declared.name + "/" + column.name, column.units,
                                                         has_axis ? declared.axes[0].name : "index"});
      for (std::size_t i = 0; i < count; i += divide_up(count, cell_points)) {
        cell.positions.push_back(has_axis ? (*declared.axes[0].positions)[i] : static_cast<double>(i));
        cell.numbers.push_back(view.number(row, i));
      }
    }
  }
}

}  // namespace

class LiveView::Feeder final : public ResultSink {
 public:
  explicit Feeder(LiveView& view) : view_(view) {}

  const char* name() const override { return "live"; }

  PatternArrays cake_arrays() const override { return arrays_named({"intensity", "count"}); }

  bool wants_frame() override {
    const bool watched = seconds_since(view_.looked_at_) < watched_for_s;
    if (seconds_since(sampled_at_) < (watched ? sample_watched_s : sample_unwatched_s)) return false;
    sampled_at_ = Clock::now();
    frame_due_ = true;
    return true;
  }

  /// A new series is to show a frame of its own at once.
  void opened(const std::shared_ptr<const Series>& series) override {
    sampled_at_ = Clock::time_point();
    view_.series_.opened(series);
  }

  void closed(const std::shared_ptr<const Series>& series, const SeriesEnd& end) override {
    if (series == followed_) followed_.reset();
    view_.series_.closed(*series, end);
  }

  void tick() override { view_.series_.look_at_files(); }

  void reduced(const SeriesResults& results) override {
    if (!results.description || (followed_ && results.series->start_time < followed_->start_time)) return;
    const std::shared_ptr<const Shown::Sample> sample = sample_of(results);
    const std::lock_guard lock(view_.mutex_);
    Shown& shown = view_.shown_;
    const std::shared_ptr<const Shown::Sample> latest_sample = sample ? sample : shown.latest_sample;
    if (results.series != shown.series) shown = begin(results);
    shown.latest_sample = latest_sample;
    followed_ = results.series;
    if (sample) shown.sample = sample;
    const std::vector<PatternAxes>& axes = shown.description->patterns;
    const ReducedFrame& latest = *std::ranges::find(results.frames.rbegin(), results.frames.rend(),
                                                    FrameState::done, &ReducedFrame::state);
    shown.frame = latest.frame.id;
    fill_values(shown, results, &latest - results.frames.data());
    keep_cells(shown.cells, results, latest.row);
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (axes[i].azimuthal.empty()) fill_waterfall(shown.waterfalls[i], axes[i].config.name, results);
      keep_pattern(shown.patterns[i], axes[i], results, latest.row);
    }
    ++view_.changes_;
  }

  void derived(const std::shared_ptr<const Series>& series, const DerivedResult& derived) override {
    view_.scan_.take(*series, derived);
    if (derived.topic != Topic::g2) return;
    const std::lock_guard lock(view_.mutex_);
    if (series != view_.shown_.series) return;
    for (const DerivedResult::Array& array : derived.arrays)
      view_.shown_.g2[array.form.name] = numbers_of(array);
    ++view_.changes_;
  }

 private:
  std::shared_ptr<const Shown::Sample> sample_of(const SeriesResults& results) {
    const auto found = std::ranges::find_if(results.frames, [](const ReducedFrame& result) {
      return result.state == FrameState::done && !result.frame.data.empty();
    });
    if (found == results.frames.end() || !frame_due_.exchange(false)) return nullptr;
    const Frame& frame = found->frame;
    auto sample = std::make_shared<Shown::Sample>(
        Shown::Sample{frame,
                      {frame.data.data(), frame.data.data() + frame.data.size()},
                      results.description,
                      results.series});
    sample->frame.data = sample->bytes;
    return sample;
  }

  LiveView& view_;
  std::shared_ptr<const Series> followed_;  ///< While this series is open, no older one is shown.
  std::atomic<Clock::time_point> sampled_at_{};
  std::atomic<bool> frame_due_ = false;
};

std::unique_ptr<ResultSink> LiveView::make_sink() {
  return std::make_unique<Feeder>(*this);
}

void LiveView::look(const std::function<void(const Shown&, std::uint64_t)>& read) {
  looked_at_ = Clock::now();
  const std::lock_guard lock(mutex_);
  read(shown_, changes_);
}

}  // namespace scatterd
