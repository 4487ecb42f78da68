#include "daemon/series/aggregator.hpp"

#include "daemon/series/late_value_joiner.hpp"
#include "daemon/stages/images/images.hpp"
#include "daemon/stages/integrate/averages.hpp"
#include "daemon/stages/xpcs/live_g2.hpp"

namespace scatterd {
namespace {

using Handle = std::shared_ptr<const Series>;
using Accumulators = std::vector<std::unique_ptr<Accumulator>>;

class Aggregator final : public ResultSink {
 public:
  Aggregator(const Config& config, const std::vector<const Device*>& devices, Profile& profile,
             SinkDispatcher& out, std::function<void(std::string_view)> fail)
      : config_(config),
        profile_(profile),
        out_(out),
        fail_(std::move(fail)),
        summers_(devices, profile),
        live_g2_(summers_.first()) {
    if (!config.late_values) return;
    joiner_.emplace(
        config, [this](const SeriesResults& results) { pass_on(results); },
        [this](const Handle& series, const SeriesEnd& end) { close(series, end); });
  }

  void opened(const Handle& series) override {
    if (joiner_) joiner_->opened(series);
    post([series](ResultSink& sink) { sink.opened(series); });
  }

  void deliver(const SeriesResults& results) override {
    const Clock::time_point start = Clock::now();
    if (results.description) {
      if (!runs_.contains(results.series.get())) begin(results);
      each(runs_.at(results.series.get()).on_device, [&](Accumulator& stage) { stage.add(results); });
    }
    SeriesResults rest = results;
    rest.on_device.reset();
    joiner_ ? joiner_->hold(rest) : pass_on(rest);
    profile_.record_since("derive", start);
  }

  void values(const ValuesMessage& late) override {
    if (joiner_) joiner_->take(late.of);
  }

  void closed(const Handle& series, const SeriesEnd& end) override {
    if (const auto run = runs_.find(series.get()); run != runs_.end()) {
      each(run->second.on_device, [&](Accumulator& stage) { stage.finish(end); });
      run->second.on_device.clear();
    }
    joiner_ ? joiner_->closed(series, end) : close(series, end);
  }

  void tick() override {
    for (auto& [series, run] : runs_) each(run.on_device, [](Accumulator& stage) { stage.tick(); });
    if (joiner_) joiner_->release();
  }

  ~Aggregator() override {
    if (joiner_) joiner_->release(true);
  }

 private:
  /// The stages of a series: those that take frames as they come, and those that need their monitors.
  struct Run {
    std::shared_ptr<const ReductionInfo> description;
    Accumulators on_device, on_host;
  };

  void post(SinkDispatcher::Call call) {
    out_.wait_for_room();
    out_.post(std::move(call));
  }

  void begin(const SeriesResults& results) {
    auto example = std::make_shared<Frame>(
        std::ranges::find(results.frames, FrameState::done, &ReducedFrame::state)->frame);
    example->data = {};
    const Accumulator::Emit emit = [this, series = results.series, description = results.description,
                                    example](DerivedResult derived) {
      derived.description = description;
      derived.example = example;
      post([series, derived = std::move(derived)](ResultSink& sink) { sink.derived(series, derived); });
    };
    Run& run = runs_[results.series.get()] = {results.description};
    for (std::size_t i = 0; i < run.description->patterns.size(); ++i) {
      const PatternAxes& axes = run.description->patterns[i];
      const AverageConfig average = axes.config.averages();
      if (average.frames > 0) run.on_host.push_back(make_average(axes, i, average.frames, emit));
      if (average.series) run.on_host.push_back(make_average(axes, i, 0, emit));
    }
    const Config& config = results.series->config_or(config_);
    if (config.images) run.on_device.push_back(make_images(*config.images, summers_, emit));
    guarded([&] {
      if (!config.xpcs) return;
      if (auto stage = live_g2_.make(config, *results.series, results.on_device->plan, emit))
        run.on_device.push_back(std::move(stage));
    });
  }

  void pass_on(const SeriesResults& results) {
    post([results](ResultSink& sink) { sink.deliver(results); });
    if (!results.description) return;
    for (const auto& stage : runs_.at(results.series.get()).on_host) stage->add(results);
  }

  void close(const Handle& series, const SeriesEnd& end) {
    if (const auto run = runs_.extract(series.get())) {
      for (const auto& stage : run.mapped().on_host) stage->finish(end);
    }
    post([series, end](ResultSink& sink) { sink.closed(series, end); });
  }

  template <class Action>
  void each(const Accumulators& stages, Action action) {
    for (const auto& stage : stages) guarded([&] { action(*stage); });
  }

  /// After a failure the device is left alone, and the frames' own results still go on.
  template <class Action>
  void guarded(Action action) {
    try {
      if (!failed_) action();
    } catch (const std::exception& error) {
      failed_ = true;
      fail_(error.what());
    }
  }

  const Config& config_;
  Profile& profile_;
  SinkDispatcher& out_;
  std::function<void(std::string_view)> fail_;
  bool failed_ = false;
  ImageSummers summers_;
  LiveG2 live_g2_;
  std::map<const Series*, Run> runs_;
  std::optional<LateValueJoiner> joiner_;
};

}  // namespace

bool needs_aggregator(const Config& config) {
  return config.late_values || config.images || config.xpcs ||
         std::ranges::any_of(config.integrations,
                             [](const IntegrationConfig& one) { return one.average.has_value(); });
}

std::unique_ptr<ResultSink> make_aggregator(const Config& config, const std::vector<const Device*>& devices,
                                            Profile& profile, SinkDispatcher& out,
                                            std::function<void(std::string_view)> fail) {
  return std::make_unique<Aggregator>(config, devices, profile, out, std::move(fail));
}

}  // namespace scatterd
