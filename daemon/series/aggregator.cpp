#include "daemon/series/aggregator.hpp"

#include "daemon/base/log.hpp"
#include "daemon/series/late_value_joiner.hpp"
#include "daemon/stages/analyser.hpp"
#include "daemon/stages/route.hpp"
#include "proto/text.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

using Handle = std::shared_ptr<const Series>;

class Aggregator final : public AggregatingSink {
 public:
  Aggregator(const Config& config, const std::vector<const Device*>& devices, Profile& profile,
             SinkDispatcher& out, std::function<void(std::string_view)> fail)
      : profile_(profile), out_(out), fail_(std::move(fail)) {
    for (const Device* device : devices) workspaces_.try_emplace(device, *device, profile);
    if (!config.late_values) return;
    joiner_.emplace(
        config, [this](const SeriesResults& results) { pass_on(results); },
        [this](const Handle& series, const SeriesEnd& end) { close(series, end); });
  }

  void opened(const Handle& series) override {
    for (const StageType* type : all_stages()) {
      if (type->opened != nullptr) on_host(*series, [&] { type->opened(lasting_, series); });
    }
    if (joiner_) joiner_->opened(series);
    post([series](ResultSink& sink) { sink.opened(series); });
  }

  void reduced(const SeriesResults& results) override {
    const Clock::time_point start = Clock::now();
    if (results.description) {
      const auto [open, is_new] = open_.try_emplace(results.series.get(), workspace_of_);
      if (is_new) begin(results, open->second, true);
      each(*results.series, open->second.on_device,
           [&](Accumulator& accumulator) { accumulator.add(results); });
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
    if (const auto open = open_.find(series.get()); open != open_.end()) {
      each(*series, open->second.on_device, [&](Accumulator& accumulator) { accumulator.finish(end); });
      open->second.on_device.clear();
    }
    joiner_ ? joiner_->closed(series, end) : close(series, end);
  }

  void tick() override {
    for (auto& [series, open] : open_) {
      each(*series, open.on_device, [](Accumulator& accumulator) { accumulator.tick(); });
      for (const auto& accumulator : open.on_host) on_host(*series, [&] { accumulator->tick(); });
    }
    if (joiner_ && wall_clock_start_) joiner_->keep_time(seconds_since(*wall_clock_start_));
  }

  void keep_time(double quiet_s) override {
    wall_clock_start_.reset();
    if (joiner_) joiner_->keep_time(quiet_s);
  }

  Aggregator(const Aggregator&) = delete;
  Aggregator& operator=(const Aggregator&) = delete;
  ~Aggregator() override {
    if (joiner_) joiner_->release(true);
  }

 private:
  /// The accumulators of a series: those that take dense frames as they come, and those that take columns
  /// once the late values are joined.
  struct OpenSeries {
    explicit OpenSeries(std::function<Workspace&(const Device&)> workspace)
        : analyser(std::move(workspace)) {}

    /// The two kinds of accumulator may refer to the description that they were made with.
    std::shared_ptr<const ReductionInfo> first_description, passed_description;
    Analyser analyser;
    Accumulators on_device, on_host;
  };

  void post(SinkDispatcher::Call call) {
    out_.wait_for_room();
    out_.post(std::move(call));
  }

  /// Makes the accumulators that take dense frames, or else the others. Those are made as late as they can
  /// be, when the series before has most likely closed.
  void begin(const SeriesResults& results, OpenSeries& open, bool takes_frames) {
    (takes_frames ? open.first_description : open.passed_description) = results.description;
    auto example = std::make_shared<Frame>(
        std::ranges::find(results.frames, FrameState::done, &ReducedFrame::state)->frame);
    example->data = {};
    const Accumulator::Emit emit = [this, series = results.series, description = results.description,
                                    example](DerivedResult derived) {
      derived.description = description;
      derived.example = example;
      post([series, derived = std::move(derived)](ResultSink& sink) { sink.derived(series, derived); });
    };
    const AccumulatorInputs inputs{results, *results.series->config, workspace_of_,
                                   emit,    open.analyser,           lasting_};
    for (const StageType* type : Route(inputs.config).stages) {
      if (type->accumulate == nullptr || type->accumulates_on_device() != takes_frames) continue;
      const auto add = [&] {
        std::ranges::move(type->accumulate(inputs),
                          std::back_inserter(takes_frames ? open.on_device : open.on_host));
      };
      takes_frames ? on_device(*results.series, add) : on_host(*results.series, add);
    }
  }

  void pass_on(const SeriesResults& results) {
    if (!results.description) return post([results](ResultSink& sink) { sink.reduced(results); });
    OpenSeries& open = open_.at(results.series.get());
    if (!open.passed_description) begin(results, open, false);
    if (const auto& analysis = results.description->analysis; analysis && analysis->is_deferred)
      analyse(results, open.analyser);
    post([results](ResultSink& sink) { sink.reduced(results); });
    for (const auto& accumulator : open.on_host) on_host(*results.series, [&] { accumulator->add(results); });
  }

  void analyse(const SeriesResults& results, const Analyser& analyser) {
    try {
      analyser.analyse(results);
    } catch (const std::exception& error) {
      fail_(error.what());
      ++results.series->shortfalls.left_out;
    }
  }

  void close(const Handle& series, const SeriesEnd& end) {
    if (const auto open = open_.extract(series.get())) {
      for (const auto& accumulator : open.mapped().on_host)
        on_host(*series, [&] { accumulator->finish(end); });
    }
    series->shortfalls.are_final = true;
    post([series, end](ResultSink& sink) { sink.closed(series, end); });
  }

  template <class Action>
  void each(const Series& series, const Accumulators& accumulators, Action action) {
    for (const auto& accumulator : accumulators) on_device(series, [&] { action(*accumulator); });
  }

  /// Runs work that uses the device. After a failure such work is skipped, but the frames' own results still
  /// reach the sinks.
  template <class Action>
  void on_device(const Series& series, Action action) {
    try {
      if (!failed_) return action();
    } catch (const std::exception& error) {
      failed_ = true;
      fail_(error.what());
    }
    ++series.shortfalls.left_out;
  }

  template <class Action>
  static void on_host(const Series& series, Action action) {
    try {
      action();
    } catch (const std::exception& error) {
      log_error("series {}: a result of several frames has failed: {}", quoted_text(series.name),
                error.what());
      ++series.shortfalls.left_out;
    }
  }

  Profile& profile_;
  SinkDispatcher& out_;
  std::function<void(std::string_view)> fail_;
  bool failed_ = false;
  std::optional<Clock::time_point> wall_clock_start_ = Clock::now();
  std::map<const Device*, Workspace> workspaces_;
  const std::function<Workspace&(const Device&)> workspace_of_ = [this](const Device& device) -> Workspace& {
    return workspaces_.at(&device);
  };
  LastingState lasting_;
  std::map<const Series*, OpenSeries> open_;
  std::optional<LateValueJoiner> joiner_;
};

}  // namespace

bool needs_aggregator(const Config& config) {
  return config.late_values || Route(config).has_accumulators();
}

std::unique_ptr<AggregatingSink> make_aggregator(const Config& config,
                                                 const std::vector<const Device*>& devices, Profile& profile,
                                                 SinkDispatcher& out,
                                                 std::function<void(std::string_view)> fail) {
  return std::make_unique<Aggregator>(config, devices, profile, out, std::move(fail));
}

}  // namespace scatterd
