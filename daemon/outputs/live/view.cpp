#include "daemon/outputs/live/view.hpp"

#include <cmath>

#include "daemon/base/numbers.hpp"
#include "scatterd/derived.hpp"

namespace scatterd {
namespace {

constexpr std::size_t waterfall_rows = 512, waterfall_columns = 512;
constexpr std::size_t most_points = std::size_t{512} * 512, most_numbers = 8 * most_points;
constexpr std::size_t curve_bins = 16384, cake_bins = 360, cake_sectors = 180;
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
  shown.value_names = results.series->config->value_names();
  shown.value_names.insert(shown.value_names.begin(), {"frame", "time", "monitor"});
  const std::size_t columns = shown.value_names.size();
  shown.values = {columns, std::min(most_points, most_numbers / columns)};
  return shown;
}

/// An empty bin is NaN.
void keep_pattern(Shown::Pattern& pattern, const PatternAxes& axes, const PatternBlock& block,
                  std::size_t row) {
  const std::span<const float> intensity = block.array(row, 0), sigma = block.array(row, 1),
                               count = block.array(row, 5);
  const std::size_t width = axes.radial.size();
  pattern.intensity.clear();
  pattern.sigma.clear();
  for (std::size_t first = 0; first < block.bins; first += pattern.azimuthal_step * width) {
    for (std::size_t bin = first; bin < first + width; bin += pattern.radial_step) {
      pattern.intensity.push_back(count[bin] != 0 ? intensity[bin] : NAN);
      if (axes.azimuthal.empty() && axes.config.errors != ErrorModel::none)
        pattern.sigma.push_back(sigma[bin]);
    }
  }
}

/// Each column has the highest of its bins, so that no peak goes.
void fill_waterfall(std::span<double> columns, const PatternBlock& block, std::size_t row) {
  const std::span<const float> intensity = block.array(row, 0), count = block.array(row, 5);
  for (std::size_t bin = 0; !columns.empty() && bin < block.bins; ++bin) {
    double& column = columns[bin * columns.size() / block.bins];
    if (count[bin] != 0) column = std::fmax(column, intensity[bin]);
  }
}

void fill_values(std::span<double> columns, const Frame& frame) {
  if (columns.empty()) return;
  columns[0] = static_cast<double>(frame.id);
  columns[1] = frame.time;
  columns[2] = frame.monitor;
  std::copy_n(frame.values.begin(), std::min(frame.values.size(), columns.size() - 3), columns.begin() + 3);
}

std::vector<double> numbers_of(const DerivedResult::Array& array) {
  const auto as = [&]<class T>(T) {
    const auto* first = reinterpret_cast<const T*>(array.bytes.data());
    return std::vector<double>(first, first + array.bytes.size() / sizeof(T));
  };
  return array.form.dtype == "uint64" ? as(std::uint64_t{}) : as(double{});
}

}  // namespace

class LiveView::Feeder final : public ResultSink {
 public:
  explicit Feeder(LiveView& view) : view_(view) {}

  const char* name() const override { return "live"; }

  bool wants_frame() override {
    const bool watched = seconds_since(view_.looked_at_) < watched_for_s;
    if (seconds_since(sampled_at_) < (watched ? sample_watched_s : sample_unwatched_s)) return false;
    sampled_at_ = Clock::now();
    frame_due_ = true;
    return true;
  }

  void opened(const std::shared_ptr<const Series>& /*series*/) override {}

  void closed(const std::shared_ptr<const Series>& series, const SeriesEnd& /*end*/) override {
    if (series == followed_) followed_.reset();
  }

  void deliver(const SeriesResults& results) override {
    if (!results.description || (followed_ && results.series->start_time < followed_->start_time)) return;
    const std::shared_ptr<const Shown::Sample> sample = sample_of(results);
    const std::lock_guard lock(view_.mutex_);
    Shown& shown = view_.shown_;
    if (results.series != shown.series) {
      auto former = std::move(shown.sample);
      shown = begin(results);
      shown.sample = std::move(former);
    }
    followed_ = results.series;
    if (sample) shown.sample = sample;
    const std::vector<PatternAxes>& axes = shown.description->patterns;
    std::size_t latest = 0;
    for (const ReducedFrame& result : results.frames) {
      if (result.state != FrameState::done) continue;
      shown.frame = result.frame.id;
      latest = result.row;
      fill_values(shown.values.claim(result.frame.id), result.frame);
      for (std::size_t i = 0; i < axes.size(); ++i) {
        if (axes[i].azimuthal.empty())
          fill_waterfall(shown.waterfalls[i].claim(result.frame.id), results.patterns[i], result.row);
      }
    }
    for (std::size_t i = 0; i < axes.size(); ++i)
      keep_pattern(shown.patterns[i], axes[i], results.patterns[i], latest);
    ++view_.changes_;
  }

  void derived(const std::shared_ptr<const Series>& series, const DerivedResult& derived) override {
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
  std::shared_ptr<const Series> followed_;  ///< While it is open, no older series is shown.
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
